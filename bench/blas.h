// MKL, OpenBLAS or BLIS, loaded at run time so that all can take turns in one process.
#pragma once

#include <cstdint>
#include <string>

namespace bench {

class Blas {
 public:
  /// Throws unless `path` is a shared library of one of the three. It stays loaded.
  explicit Blas(const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// c = a b, all row-major and dense.
  void multiply(const float* a, const float* b, float* c, int m, int k, int n, int threads) const;

 private:
  using Sgemm = void (*)(int order, int transpose_a, int transpose_b, int m, int n, int k,
                         float alpha, const float* a, int a_stride, const float* b, int b_stride,
                         float beta, float* c, int c_stride);
  /// BLIS takes 64 bits. The others read the low half of the same register.
  using SetThreads = void (*)(std::int64_t threads);

  std::string name_;
  Sgemm sgemm_ = nullptr;
  SetThreads set_threads_ = nullptr;
};

}  // namespace bench
