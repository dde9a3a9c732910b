#pragma once

namespace matmul {

struct Shape {
  int rows, inner, columns;
};

void multiply_on_cpu(const double *a, const double *b, double *c, Shape shape);
void multiply_on_gpu(const double *a, const double *b, double *c, Shape shape);
const char *why_no_gpu();

}  // namespace matmul
