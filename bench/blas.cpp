#include "bench/blas.h"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

namespace bench {

Blas::Blas(const std::string& path) {
  // MKL then shares its threads with the epilogue. On a runtime of its own, they would spin and
  // take the epilogue's cores.
  setenv("MKL_THREADING_LAYER", "GNU", 0);

  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());

  struct Kind {
    const char* name;
    const char* sgemm;
    const char* set_threads;
  };
  for (const Kind& kind : {Kind{"MKL", "cblas_sgemm", "MKL_Set_Num_Threads"},
                           {"OpenBLAS", "scipy_cblas_sgemm", "scipy_openblas_set_num_threads"},
                           {"OpenBLAS", "cblas_sgemm", "openblas_set_num_threads"},
                           {"BLIS", "cblas_sgemm", "bli_thread_set_num_threads"}}) {
    name_ = kind.name;
    sgemm_ = reinterpret_cast<Sgemm>(dlsym(library, kind.sgemm));
    set_threads_ = reinterpret_cast<SetThreads>(dlsym(library, kind.set_threads));
    if (sgemm_ != nullptr && set_threads_ != nullptr) return;
  }
  throw std::runtime_error(path + " is not MKL, OpenBLAS or BLIS with a C interface");
}

void Blas::multiply(const float* a, const float* b, float* c, int m, int k, int n,
                    int threads) const {
  constexpr int kRowMajor = 101;
  constexpr int kNoTranspose = 111;
  set_threads_(threads);
  sgemm_(kRowMajor, kNoTranspose, kNoTranspose, m, n, k, 1, a, k, b, n, 0, c, n);
}

}  // namespace bench
