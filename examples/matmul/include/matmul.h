/* Matrix multiplication behind a C API. Matrices are row-major arrays of doubles. */
#ifndef MATMUL_H
#define MATMUL_H

#include <stddef.h>

#ifdef _WIN32
#define MATMUL_API __declspec(dllexport)
#else
#define MATMUL_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char *name;
  int index;
  int enabled;
} MatmulFeature;

/* Every compile-time feature that the library knows, enabled or not. */
MATMUL_API const MatmulFeature *matmul_features(size_t *count);

/* NULL if products are computed on a GPU; otherwise the reason that they are not. */
MATMUL_API const char *matmul_why_no_gpu(void);

/* c = a b, where a is rows x inner and b is inner x columns. Returns 0, or -1 on failure. */
MATMUL_API int matmul_multiply(const double *a, const double *b, double *c, int rows, int inner,
                               int columns);

/* Why this thread's last call failed. */
MATMUL_API const char *matmul_last_error(void);

#ifdef __cplusplus
}
#endif
#endif
