#include "bench/blas.h"

#include <dlfcn.h>

#include <cstdint>
#include <stdexcept>

namespace bench {

Blas::Blas(const std::string& path, int threads) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());

  struct Kind {
    const char* name;
    std::string prefix;
    const char* set_threads;
  };
  for (const Kind& kind : {Kind{"MKL", "cblas_", "MKL_Set_Num_Threads"},
                           {"OpenBLAS", "scipy_cblas_", "scipy_openblas_set_num_threads"},
                           {"OpenBLAS", "cblas_", "openblas_set_num_threads"},
                           {"BLIS", "cblas_", "bli_thread_set_num_threads"}}) {
    name_ = kind.name;
    sgemm_ = reinterpret_cast<Gemm<float>>(dlsym(library, (kind.prefix + "sgemm").c_str()));
    dgemm_ = reinterpret_cast<Gemm<double>>(dlsym(library, (kind.prefix + "dgemm").c_str()));
    // BLIS takes 64 bits. The others read the low half of the same register.
    const auto set_threads =
        reinterpret_cast<void (*)(std::int64_t)>(dlsym(library, kind.set_threads));
    if (sgemm_ != nullptr && dgemm_ != nullptr && set_threads != nullptr) {
      set_threads(threads);
      return;
    }
  }
  throw std::runtime_error(path + " is not MKL, OpenBLAS or BLIS with a C interface");
}

void Blas::multiply(const Product& product, const void* a, const void* b, void* c) const {
  constexpr int kRowMajor = 101;
  constexpr int kPlain = 111;
  constexpr int kTransposed = 112;
  const auto call = [&](auto gemm) {
    const auto& [m, k, n, transposes_a, transposes_b, type] = product;
    gemm(kRowMajor, transposes_a ? kTransposed : kPlain, transposes_b ? kTransposed : kPlain, m, n,
         k, 1, a, transposes_a ? m : k, b, transposes_b ? k : n, 0, c, n);
  };
  product.type == kiln::f32 ? call(sgemm_) : call(dgemm_);
}

}  // namespace bench
