import matmul
import pytest


def test_a_product_taller_than_one_band():
    tall = [[row, 1] for row in range(600)]
    assert matmul.multiply(tall, [[2, 0], [3, 1]]) == [[2 * row + 3, 1] for row in range(600)]


def test_an_error_in_cxx_reaches_python():
    with pytest.raises(RuntimeError, match="at least one row"):
        matmul.multiply([], [])
