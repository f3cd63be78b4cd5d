// What the blocks of a cluster have beside mbarriers and multicast: barrier.cluster and mapa.

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

// Unless it is aligned, a warp's lanes may come apart, and at different instructions.
void cluster_barrier(Decoder& d) {
  const bool aligned = d.accept("aligned");
  const auto together = [=](Warp& warp, Mask active) { return !aligned || active == warp.live; };
  Instruction& instruction = d.builder.last();
  if (d.choose({"arrive", "wait"}) == "arrive") {
    instruction.ready = together;
    d.emit([releases = d.accept_any({"release", "relaxed"}) != "relaxed"](Warp& warp, Mask active) {
      ++warp.block->counters.barriers;
      warp.block->cluster.barrier.arrive(warp, active, releases);
    });
    return;
  }
  d.accept("acquire");
  instruction.ready = [=](Warp& warp, Mask active) {
    return together(warp, active) && warp.block->cluster.barrier.lets_pass(warp, active);
  };
  instruction.describe_wait = [](Warp& warp, int lane) {
    return warp.block->cluster.barrier.describe(warp, lane);
  };
  d.emit([](Warp& warp, Mask active) { warp.block->cluster.barrier.pass(warp, active); });
}

// A rank that the cluster lacks is a fault only once the address is used.
void map_to_block(Decoder& d) {
  static constexpr Word kMostTag = low_bits(32 - kRankShift);
  d.accept("shared::cluster");
  const Register address = d.source(1, d.type());
  d.compute(d.result(), {address, d.source(2, ptx::kB32)}, lanewise([](Word from, Word rank) {
              return (from & ~(kMostTag << kRankShift)) | std::min(rank + 1, kMostTag)
                                                              << kRankShift;
            }));
}

}  // namespace

bool decode_cluster(Decoder& d) {
  if (d.opcode == "barrier" && d.accept("cluster"))
    cluster_barrier(d);
  else if (d.opcode == "mapa")
    map_to_block(d);
  else
    return false;
  return true;
}

}  // namespace simulator
