#include "codegen/cuda/emit/hopper_prelude.h"

#include <fmt/format.h>

#include <vector>

#include "codegen/cuda/generate.h"

namespace kiln::cuda::codegen {
namespace {

constexpr std::string_view kCommon = R"(
struct alignas(64) TensorMap { u64 words[16]; };

// One thread's place in a multistage buffer. The producer and the consumers each go round on their own.
// A stage that is filled for all `Blocks` of a cluster is empty once they have all released it.
template <int Stages, int Blocks> struct Pipeline {
  unsigned barriers;
  int slot = 0;
  unsigned phase = 0;

  INLINE unsigned full() const { return barriers + 8 * slot; }
  INLINE unsigned empty(int stage) const { return barriers + 8 * (Stages + stage); }
  INLINE void advance() { if (++slot == Stages) slot = 0, phase ^= 1; }

  INLINE void start(int warps) const {
    for (int n = 0; n < 2 * Stages; ++n) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                   :: "r"(barriers + 8 * n), "r"(n < Stages ? 1 : warps * Blocks) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  static INLINE void await(unsigned barrier, unsigned parity) {
    asm volatile("{\n.reg .pred over;\nAGAIN:\nmbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra AGAIN;\n}" :: "r"(barrier), "r"(parity) : "memory");
  }

  // The producer's. A new barrier counts as having ended an odd phase, so the first round is free.
  INLINE void expect(unsigned bytes) const {
    await(empty(slot), phase ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(full()), "r"(bytes) : "memory");
  }

  // The consumers'. Each warp releases the stage before its current one, once it has read all of it.
  INLINE void acquire() const { await(full(), phase); }
  INLINE void release() const {
    __syncwarp();
    const unsigned barrier = empty((slot == 0 ? Stages : slot) - 1), lane = threadIdx.x % 32;
    if (lane >= Blocks) return;
    if constexpr (Blocks == 1) {
      asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory");
    } else {
      asm volatile("{\n.reg .b32 remote;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                   "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" :: "r"(barrier), "r"(lane) : "memory");
    }
  }
};

// One lane of this warp. Unless the compiler knows that it is alone, it loops round each copy.
INLINE bool is_elected(int warp) {
  if (__shfl_sync(~0u, threadIdx.x / 32, 0) != warp) return false;
  int elected;
  asm volatile("{\n.reg .pred one;\nelect.sync _|one, 0xffffffff;\nselp.b32 %0, 1, 0, one;\n}" : "=r"(elected));
  return elected != 0;
}

template <int Threads> INLINE void meet_consumers() { asm volatile("bar.sync 1, %0;" :: "n"(Threads) : "memory"); }
INLINE void meet_cluster() {
  __syncwarp();
  asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory");
}
INLINE void start_cluster() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  meet_cluster();
}
template <int Count> INLINE void give_up_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count)); }
template <int Count> INLINE void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count)); }

// The low word of a descriptor: where a factor starts. A transposed one that is wider than a row
// goes on `panel` elements further.
INLINE unsigned describe(const void* start, unsigned panel) {
  return (shared_address(start) & 0x3ffff) >> 4 | (panel == 0 ? 1 : panel / 8) << 16;
}
// The high word says: rows of 128 bytes with their swizzle, 1024 bytes to each eight.
INLINE u64 descriptor(unsigned low) { return low | u64(1024 / 16) << 32 | u64(1) << 62; }

// The element that lies at `offset` before the swizzle.
template <class T> INLINE T in_box(const T* box, int offset) { return box[offset ^ (offset >> 6 & 7) << 3]; }

// Keeps the compiler from moving work on registers into the time when the tensor cores have them.
// The loops count, since one over pointers may stay a loop, which puts the array in memory.
template <int N> INLINE void pin(float (&values)[N]) {
  #pragma unroll
  for (int n = 0; n < N; ++n) asm volatile("" : "+f"(values[n]) :: "memory");
}
template <int N> INLINE void pin(const unsigned (&values)[N]) {
  #pragma unroll
  for (int n = 0; n < N; ++n) asm volatile("" :: "r"(values[n]) : "memory");
}

INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
// Waits until at most `Pending` of the latest commits are in flight.
template <int Pending> INLINE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory");
}
)";

// `pattern` with each of `count` numbers from `first`.
std::string listed(std::string_view pattern, int first, int count) {
  std::vector<std::string> items;
  for (int n = first; n < first + count; ++n)
    items.push_back(fmt::format(fmt::runtime(pattern), n));
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string copy_box(int rank) {
  return fmt::format(R"(
INLINE void copy_box(void* to, const TensorMap& map, unsigned barrier, {1}) {{
  asm volatile("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {{{2}}}], [%2];"
               :: "r"(shared_address(to)), "l"(&map), "r"(barrier), {3} : "memory");
}}
template <int Blocks> INLINE void multicast_box(void* to, const TensorMap& map, unsigned barrier, {1}) {{
  asm volatile("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {{{2}}}], [%2], %{4};"
               :: "r"(shared_address(to)), "l"(&map), "r"(barrier), {3}, "h"(u16((1 << Blocks) - 1)) : "memory");
}}
)",
                     rank, listed("int at{}", 0, rank), listed("%{}", 3, rank),
                     listed(R"("r"(at{}))", 0, rank), 3 + rank);
}

// The first product of a sum does not read its registers.
std::string wgmma(std::string_view name, int columns, std::string_view type, bool from_registers,
                  bool is_first) {
  const int sums = columns / 2;
  const std::string operands =
      from_registers
          ? fmt::format("{{{}}}, %{}, adds, 1, 1, %{}", listed("%{}", sums, 4), sums + 4, sums + 5)
          : fmt::format("{}, adds, 1, 1, {}", listed("%{}", sums, 2), listed("%{}", sums + 2, 2));
  return fmt::format(
      R"(
template <{}bool TransposeColumns>
INLINE void {}(float (&sums)[{}], {} rows, unsigned columns) {{
  asm volatile("{{\n.reg .pred adds;\nsetp.ne.b32 adds, {adds}, 0;\n"
               "wgmma.mma_async.sync.aligned.m64n{}k16.f32.{type}.{type} {{{}}}, {};\n}}"
               : {}
               : {}, "l"(descriptor(columns)), {}"n"(int(TransposeColumns)) : "memory");
}}
)",
      from_registers ? "" : "bool TransposeRows, ", name, sums,
      from_registers ? "Fragments" : "unsigned", columns, listed("%{}", 0, sums), operands,
      listed(is_first ? R"("=f"(sums[{}]))" : R"("+f"(sums[{}]))", 0, sums),
      from_registers ? listed(R"("r"(rows[{}]))", 0, 4) : R"("l"(descriptor(rows)))",
      from_registers ? "" : R"("n"(int(TransposeRows)), )", fmt::arg("type", type),
      fmt::arg("adds", is_first ? 0 : 1));
}

}  // namespace

std::string hopper_prelude_for(std::string_view kernels) {
  const auto mentions = [&](const std::string& text) {
    return kernels.find(text) != std::string_view::npos;
  };
  if (!mentions("Pipeline<")) return "";
  std::string text(kCommon);
  for (int rank = 2; rank <= static_cast<int>(kMostMapRank); ++rank) text += copy_box(rank);
  for (const int columns : {64, 128, 256}) {
    for (const std::string_view type : {"f16", "bf16"}) {
      for (const bool from_registers : {false, true}) {
        const std::string name =
            fmt::format("wgmma_n{}_{}{}", columns, type, from_registers ? "_from_registers" : "");
        for (const std::string& form : {name, name + "_first"}) {
          if (mentions(form + "<"))
            text += wgmma(form, columns, type, from_registers, form != name);
        }
      }
    }
  }
  return text;
}

}  // namespace kiln::cuda::codegen
