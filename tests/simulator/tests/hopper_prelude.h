// CUDA C++ wrappers of Hopper's instructions, for the tests that plant faults round them.
#pragma once

namespace simulator {

inline constexpr char kHopperPrelude[] = R"cuda(
struct alignas(64) Map { char bytes[128]; };
#define INLINE __device__ __forceinline__
#define DO(...) asm volatile(__VA_ARGS__ : "memory")
INLINE unsigned at(const void* p) { return __cvta_generic_to_shared(p); }
INLINE void init(unsigned barrier, int count) { DO("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(count)); }
INLINE void arrive(unsigned barrier) { DO("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier)); }
INLINE void expect(unsigned barrier, int bytes) {
  DO("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes));
}
INLINE void await(unsigned barrier, int parity) {
  for (int done = 0; !done;) {
    DO("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
       : "=r"(done) : "r"(barrier), "r"(parity));
  }
}
INLINE void load(unsigned tile, const Map* map, int x, int y, unsigned barrier) {
  DO("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
     :: "r"(tile), "l"(map), "r"(x), "r"(y), "r"(barrier));
}
INLINE unsigned long long describe(unsigned tile) { return 1ull << 62 | 64ull << 32 | tile >> 4; }
#define EIGHT(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), \
                 "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
INLINE void multiply(float* d, unsigned a, unsigned b, int adds) {
  DO("{ .reg .pred p; setp.ne.b32 p, %18, 0; wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16"
     "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, p, 1, 1, 0, 0; }"
     : EIGHT(0), EIGHT(8) : "l"(describe(a)), "l"(describe(b)), "r"(adds));
}
INLINE void pin(float* d) { DO("" : EIGHT(0), EIGHT(8) :); }
)cuda";

}  // namespace simulator
