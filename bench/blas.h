// MKL, OpenBLAS or BLIS, loaded at run time so that all can take turns in one process.
#pragma once

#include <kiln/dtype.h>

#include <string>

namespace bench {

/// C[m, n] = A[m, k] B[k, n], all row-major and dense, with A and B perhaps stored transposed.
struct Product {
  int m;
  int k;
  int n;
  bool transposes_a;
  bool transposes_b;
  kiln::DType type;
};

class Blas {
 public:
  /// Throws unless `path` is a shared library of one of the three. It stays loaded.
  Blas(const std::string& path, int threads);

  [[nodiscard]] const std::string& name() const { return name_; }

  void multiply(const Product& product, const void* a, const void* b, void* c) const;

 private:
  template <typename Real>
  using Gemm = void (*)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                        Real alpha, const void* a, int a_stride, const void* b, int b_stride,
                        Real beta, void* c, int c_stride);

  std::string name_;
  Gemm<float> sgemm_ = nullptr;
  Gemm<double> dgemm_ = nullptr;
};

}  // namespace bench
