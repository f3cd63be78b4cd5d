// mbarrier, the fences beside it, and what clusters of one block need.

#include <fmt/core.h>

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

constexpr int kBytes = 8;
// What an mbarrier's bytes hold, so that a store over them shows.
constexpr Word kMark = 0x726569727261626d;

Address barrier_address(Decoder& d, size_t index) {
  d.accept_any({"cta", "cluster"});
  d.expect("b64");
  return d.address(index, d.space());
}

void set_up(Decoder& d, bool initialises) {
  const Address address = barrier_address(d, 0);
  const Register count = initialises ? d.source(1, ptx::kB32) : d.builder.constant(0);
  note_store(d, Space::kShared, kBytes);
  d.emit([=](Warp& warp, Mask active) {
    warp.require_written(count, active, "an mbarrier");
    Request request(warp, address, active, Use::kStore, kBytes);
    for (int lane : Each{active}) {
      if (!initialises) mbarrier_at(warp, address, lane);
      const Bytes place = request.reach(lane);
      if (!request.is_shared(lane)) {
        throw Fault{kIllegalAddress, "the mbarrier is not in shared memory", lane};
      }
      std::memcpy(place.data, &kMark, kBytes);
      std::memset(place.poison, 0xff, kBytes);
      if (initialises)
        warp.block->mbarriers.initialise(request.shared_offset(lane), warp.registers[count][lane]);
      else
        warp.block->mbarriers.invalidate(request.shared_offset(lane));
    }
  });
}

void expect_bytes(Decoder& d) {
  d.accept("relaxed");
  d.emit([address = barrier_address(d, 0), bytes = d.source(1, ptx::kB32)](Warp& warp,
                                                                           Mask active) {
    warp.require_written(bytes, active, "an mbarrier");
    for (int lane : Each{active}) {
      mbarrier_at(warp, address, lane).expect_bytes(warp.thread(lane), warp.registers[bytes][lane]);
    }
  });
}

void arrive(Decoder& d) {
  d.accept("release");
  const bool expects = d.accept("expect_tx");
  const Register state = d.result();
  const Address address = barrier_address(d, 1);
  const Register amount =
      expects || d.operand_count() > 2 ? d.source(2, ptx::kB32) : d.builder.constant(1);
  d.emit([=](Warp& warp, Mask active) {
    warp.require_written(amount, active, "an mbarrier");
    for_each_value(warp.registers[address.base], active, [&](Mask lanes) {
      Mbarrier& barrier = mbarrier_at(warp, address, first(lanes));
      warp.block->clocks.release(warp.index, warp.as_set(lanes), barrier.arriving);
      for (int lane : Each{lanes}) {
        const Word given = warp.registers[amount][lane];
        warp.registers.set(state, lane, barrier.phase(), 0);
        if (expects) barrier.expect_bytes(warp.thread(lane), given);
        barrier.arrive(warp.thread(lane), expects ? 1 : given);
      }
    });
  });
}

// A first failure is returned, since kernels peek at a barrier and go on. Lanes that try again
// before anything has happened are spinning: they wait here, so that a deadlock is found at once.
void test(Decoder& d, bool may_suspend) {
  d.accept("acquire");
  const bool by_parity = d.accept("parity");
  const Register result = d.result();
  const Address address = barrier_address(d, 1);
  const Register phase = d.source(2, by_parity ? ptx::kB32 : ptx::kB64);
  if (may_suspend && d.operand_count() > 3) d.source(3, ptx::kB32);
  const auto passes = [=](Warp& warp, const Mbarrier& barrier, int lane) {
    const Word given = warp.registers[phase][lane];
    if (by_parity && given > 1) {
      throw Fault{kIllegalInstruction, fmt::format("a parity of {} is not 0 or 1", given), lane};
    }
    return barrier.has_completed(given & 1);
  };

  d.builder.last().ready = [=](Warp& warp, Mask active) {
    const int lane = first(active);
    const Warp::Poll& last = warp.failed_polls[lane];
    if (last.instruction != warp.current || last.time != warp.block->clocks.now()) return true;
    return passes(warp, mbarrier_at(warp, address, lane), lane);
  };
  d.builder.last().describe_wait = [=](Warp& warp, int lane) {
    return fmt::format(" for parity {} of an mbarrier {}", warp.registers[phase][lane] & 1,
                       mbarrier_at(warp, address, lane).describe());
  };
  d.emit([=](Warp& warp, Mask active) {
    warp.require_written(phase, active, "an mbarrier");
    for_each_value(warp.registers[address.base], active, [&](Mask same_barrier) {
      for_each_value(warp.registers[phase], same_barrier, [&](Mask lanes) {
        Clocks& clocks = warp.block->clocks;
        const int lane = first(lanes);
        Mbarrier& barrier = mbarrier_at(warp, address, lane);
        const bool passed = passes(warp, barrier, lane);
        if (passed) {
          clocks.acquire(warp.index, warp.as_set(lanes), barrier.observe(warp.stamp(lane), lanes));
        }
        warp.failed_polls[lane] = {passed ? nullptr : warp.current, clocks.now()};
        warp.registers.fill(result, passed, lanes);
      });
    });
  });
}

void mbarrier(Decoder& d) {
  const std::string_view action =
      d.choose({"init", "inval", "arrive", "expect_tx", "try_wait", "test_wait"});
  if (action == "arrive") return arrive(d);
  if (action == "expect_tx") return expect_bytes(d);
  if (action.ends_with("wait")) return test(d, action == "try_wait");
  set_up(d, action == "init");
}

void fence_proxy(Decoder& d) {
  d.expect("async");
  const std::string_view space = d.accept_any({"shared::cta", "shared::cluster", "global"});
  d.builder.program.has_fences |= !space.starts_with("shared");
  if (space == "global") return;
  d.emit([](Warp& warp, Mask active) {
    warp.block->clocks.fence_proxy(warp.index, warp.as_set(active));
  });
}

// It matters only to other blocks of a cluster.
void fence_initialisation(Decoder& d) {
  d.expect("release");
  d.expect("cluster");
}

void map_to_block(Decoder& d) {
  d.space();
  d.copy(d.result(), d.source(1, d.type()));
  d.emit([rank = d.source(2, ptx::kB32)](Warp& warp, Mask active) {
    for (int lane : Each{active}) {
      if (warp.registers[rank][lane] == 0) continue;
      throw Fault{kIllegalAddress, "the cluster has only one block", lane};
    }
  });
}

}  // namespace

Mbarrier& mbarrier_at(Warp& warp, const Address& address, int lane) {
  Request request(warp, address, only(lane), Use::kAtomic, kBytes);
  const Bytes place = request.reach(lane);
  Mbarrier* barrier =
      request.is_shared(lane) ? warp.block->mbarriers.find(request.shared_offset(lane)) : nullptr;
  if (!barrier || read_word(place.data, kBytes) != kMark) {
    throw Fault{kLaunchFailed,
                barrier ? "the mbarrier has been overwritten" : "the mbarrier is not initialised",
                lane};
  }
  return *barrier;
}

bool decode_mbarrier(Decoder& d) {
  if (d.opcode == "mbarrier")
    mbarrier(d);
  else if (d.opcode == "fence" && d.accept("proxy"))
    fence_proxy(d);
  else if (d.opcode == "fence" && d.accept("mbarrier_init"))
    fence_initialisation(d);
  else if (d.opcode == "mapa")
    map_to_block(d);
  else
    return false;
  return true;
}

}  // namespace simulator
