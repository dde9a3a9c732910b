#include <algorithm>
#include <cstddef>

#include "backends.h"
#include "config.h"

#if USE_OPENBLAS
#include <cblas.h>
#endif

namespace matmul {

namespace {

constexpr int rows_per_band = 256;

void multiply_band(const double *a, const double *b, double *c, Shape shape) {
#if USE_OPENBLAS
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, shape.rows, shape.columns, shape.inner,
              1.0, a, shape.inner, b, shape.columns, 0.0, c, shape.columns);
#else
  const std::size_t rows = shape.rows, inner = shape.inner, columns = shape.columns;
  std::fill_n(c, rows * columns, 0.0);
  for (std::size_t row = 0; row < rows; ++row)
    for (std::size_t k = 0; k < inner; ++k)
      for (std::size_t column = 0; column < columns; ++column)
        c[row * columns + column] += a[row * inner + k] * b[k * columns + column];
#endif
}

}  // namespace

void multiply_on_cpu(const double *a, const double *b, double *c, Shape shape) {
#if USE_OPENMP
#pragma omp parallel for
#endif
  for (int first = 0; first < shape.rows; first += rows_per_band) {
    const Shape band{std::min(rows_per_band, shape.rows - first), shape.inner, shape.columns};
    multiply_band(a + std::size_t(first) * shape.inner, b, c + std::size_t(first) * shape.columns,
                  band);
  }
}

}  // namespace matmul
