#include <iterator>
#include <stdexcept>
#include <string>

#include "backends.h"
#include "config.h"
#include "matmul.h"

namespace {

const MatmulFeature features[] = {
    {"BLAS_OPEN", 0, USE_OPENBLAS},
    {"OPENMP", 1, USE_OPENMP},
    {"CUDA", 2, USE_CUDA},
};

thread_local std::string last_error;

}  // namespace

const MatmulFeature *matmul_features(size_t *count) {
  *count = std::size(features);
  return features;
}

const char *matmul_why_no_gpu() {
#if USE_CUDA
  return matmul::why_no_gpu();
#else
  return "this build has no CUDA";
#endif
}

int matmul_multiply(const double *a, const double *b, double *c, int rows, int inner, int columns) {
  try {
    if (rows < 1 || inner < 1 || columns < 1) {
      throw std::invalid_argument("a matrix needs at least one row and one column");
    }
#if USE_CUDA
    if (!matmul::why_no_gpu()) {
      matmul::multiply_on_gpu(a, b, c, {rows, inner, columns});
      return 0;
    }
#endif
    matmul::multiply_on_cpu(a, b, c, {rows, inner, columns});
    return 0;
  } catch (const std::exception &error) {
    last_error = error.what();
    return -1;
  }
}

const char *matmul_last_error() { return last_error.c_str(); }
