// mbarrier, and the fences beside it.

#include <fmt/core.h>

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

constexpr int kBytes = Mbarrier::kBytes;

struct BarrierAddress : Address {
  bool may_be_remote = false;
};

// The scope makes no difference, since CUTLASS arrives at another block's barrier with .cta.
BarrierAddress barrier_address(Decoder& d, size_t index, bool signals = false) {
  d.accept_any({"cta", "cluster"});
  d.expect("b64");
  if (d.accept("shared::cluster")) {
    if (!signals) d.fail("only arrivals and expect_tx can be in .shared::cluster");
    return {d.address(index, Space::kShared), true};
  }
  const Address address = d.address(index, d.space());
  return {address, signals && address.space == Space::kGeneric};
}

// Throws Fault unless the lane's address is that of a valid one.
Mbarrier& mbarrier_at(Warp& warp, const BarrierAddress& given, int lane) {
  warp.require_written(given.base, only(lane), "an address");
  const Word address = warp.registers[given.base][lane] + given.offset;
  const bool generic = given.space == Space::kGeneric;
  if ((generic ? static_cast<Space>(address >> kWindowShift) : given.space) != Space::kShared) {
    throw Fault{kIllegalAddress, "the mbarrier is not in shared memory", lane};
  }
  if (!given.may_be_remote && (address & low_bits(32)) >> kRankShift != 0) {
    throw Fault{kIllegalAddress, "the mbarrier is not in .shared::cta", lane};
  }
  const auto [block, offset] = warp.block->cluster.locate(warp, lane, address);
  return block.reach_mbarrier(offset, Use::kAtomic, warp.stamp(lane));
}

void set_up(Decoder& d, bool initialises) {
  const BarrierAddress address = barrier_address(d, 0);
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
      std::memcpy(place.data, &Mbarrier::kMark, kBytes);
      std::memset(place.poison, 0xff, kBytes);
      if (initialises)
        warp.block->mbarriers.initialise(request.shared_offset(lane), warp.registers[count][lane],
                                         warp.stamp(lane));
      else
        warp.block->mbarriers.invalidate(request.shared_offset(lane));
    }
  });
}

void expect_bytes(Decoder& d) {
  d.accept("relaxed");
  d.emit([address = barrier_address(d, 0, true), bytes = d.source(1, ptx::kB32)](Warp& warp,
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
  const BarrierAddress address = barrier_address(d, 1, true);
  const Register amount =
      expects || d.operand_count() > 2 ? d.source(2, ptx::kB32) : d.builder.constant(1);
  d.emit([=](Warp& warp, Mask active) {
    warp.require_written(amount, active, "an mbarrier");
    for_each_value(warp.registers[address.base], active, [&](Mask lanes) {
      Mbarrier& barrier = mbarrier_at(warp, address, first(lanes));
      warp.block->clocks.release(warp.id, warp.as_set(lanes), barrier.arriving);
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
  const BarrierAddress address = barrier_address(d, 1);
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
          clocks.acquire(warp.id, warp.as_set(lanes), barrier.observe(warp.stamp(lane), lanes));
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
    warp.block->clocks.fence_proxy(warp.id, warp.as_set(active));
  });
}

// With it, even a relaxed arrival at the cluster's barrier shows the thread's own mbarriers to all.
void fence_initialisation(Decoder& d) {
  d.expect("release");
  d.expect("cluster");
  d.emit([](Warp& warp, Mask active) {
    Block& block = *warp.block;
    for (int lane : Each{active}) {
      block.mbarriers.publish(warp.thread(lane), block.cluster.barrier.next_round(warp, lane));
    }
  });
}

}  // namespace

bool decode_mbarrier(Decoder& d) {
  if (d.opcode == "mbarrier")
    mbarrier(d);
  else if (d.opcode == "fence" && d.accept("proxy"))
    fence_proxy(d);
  else if (d.opcode == "fence" && d.accept("mbarrier_init"))
    fence_initialisation(d);
  else
    return false;
  return true;
}

}  // namespace simulator
