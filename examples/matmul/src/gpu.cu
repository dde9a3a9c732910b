#include <cuda_runtime.h>

#include <cstddef>
#include <stdexcept>

#include "backends.h"

// Nothing here is in an anonymous namespace: nvcc names those after the source's folder, which
// would make the library differ from one checkout to the next.
namespace matmul {

__global__ void multiply_kernel(const double *a, const double *b, double *c, Shape shape) {
  const std::size_t cell = std::size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  const std::size_t row = cell / shape.columns, column = cell % shape.columns;
  if (row >= std::size_t(shape.rows)) return;
  double sum = 0;
  for (std::size_t k = 0; k < std::size_t(shape.inner); ++k)
    sum += a[row * shape.inner + k] * b[k * shape.columns + column];
  c[cell] = sum;
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

struct DeviceMatrix {
  DeviceMatrix(int rows, int columns) : bytes(sizeof(double) * rows * columns) {
    check(cudaMalloc(&data, bytes));
  }
  DeviceMatrix(const DeviceMatrix &) = delete;
  ~DeviceMatrix() { cudaFree(data); }

  std::size_t bytes;
  double *data = nullptr;
};

const char *why_no_gpu() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaErrorInsufficientDriver) return "the NVIDIA driver is missing or too old";
  if (status != cudaSuccess) return cudaGetErrorString(status);
  return devices ? nullptr : "no CUDA device was found";
}

void multiply_on_gpu(const double *a, const double *b, double *c, Shape shape) {
  DeviceMatrix left(shape.rows, shape.inner), right(shape.inner, shape.columns);
  DeviceMatrix product(shape.rows, shape.columns);
  check(cudaMemcpy(left.data, a, left.bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(right.data, b, right.bytes, cudaMemcpyHostToDevice));
  constexpr unsigned threads = 256;
  const unsigned blocks = (product.bytes / sizeof(double) + threads - 1) / threads;
  multiply_kernel<<<blocks, threads>>>(left.data, right.data, product.data, shape);
  check(cudaGetLastError());
  check(cudaMemcpy(c, product.data, product.bytes, cudaMemcpyDeviceToHost));
}

}  // namespace matmul
