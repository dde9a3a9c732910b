import pytest

from support.gates import Bench


@pytest.fixture
def bench(tmp_path):
    # Users' folders have spaces in their names.
    return Bench(tmp_path / "a bench")
