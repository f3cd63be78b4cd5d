// TMA: cp.async.bulk.tensor and its groups. The bytes move at once, but touching them is a race
// until the copy has been waited for.

#include <fmt/core.h>

#include "tests/simulator/instructions/decoder.h"
#include "tests/simulator/machine/swizzle.h"
#include "tests/simulator/machine/tensor_map.h"

namespace simulator {
namespace {

constexpr Word kLongestRow = 256 * 8;

// An operand such as [map, {x, y}].
struct Corner {
  Register map;
  Word offset;
  std::vector<Register> coordinates;
};

Corner corner(Decoder& d, size_t index, size_t rank) {
  const ptx::Operand& given = d.operand(index);
  if (given.kind != ptx::Operand::kAddress || given.items.size() != 2 ||
      given.items[1].items.size() != rank) {
    d.fail(fmt::format("expected a tensor map and {} coordinates", rank));
  }
  Corner result{d.builder.named(given.items[0].name), given.items[0].value};
  for (const ptx::Operand& item : given.items[1].items) {
    result.coordinates.push_back(d.source(item, ptx::kB32));
  }
  return result;
}

TensorMap read_map(Block& block, Word address, int lane) {
  const uint8_t* bytes = nullptr;
  if (Range{window(Space::kParameter), block.program.parameter_bytes}.holds(address, 128)) {
    bytes = block.parameters.bytes().data + (address - window(Space::kParameter));
  } else if (const Allocation* in = block.machine.memory.find(address);
             in && in->holds(address, 128)) {
    bytes = in->bytes.data + (address - in->start);
  } else {
    throw Fault{kIllegalAddress,
                "the tensor map is not a __grid_constant__ parameter, nor in global memory", lane};
  }
  if (address % TensorMap::kAlignment != 0) {
    throw Fault{kMisalignedAddress, "the tensor map is not aligned to 64 bytes", lane};
  }
  TensorMap map;
  std::memcpy(&map, bytes, sizeof map);
  if (map.seal != map.checksum()) {
    throw Fault{kIllegalInstruction, "the tensor map was not made by the driver", lane};
  }
  if (!map.simulated) {
    throw Fault{kIllegalInstruction,
                "interleaving, NaN fill, converting types and rows narrower than their swizzle "
                "are not simulated",
                lane};
  }
  return map;
}

Word shared_address(const Warp& warp, int lane, const Address& address) {
  warp.require_written(address.base, only(lane), "an address");
  return (warp.registers[address.base][lane] + address.offset) & low_bits(32);
}

// One thread's copy of one box, which lies in shared memory as rows without gaps.
class Copy {
 public:
  Copy(Warp& warp, int lane, const Corner& corner, Word start)
      : warp_(warp), block_(*warp.block), lane_(lane), start_(start) {
    warp.require_written(corner.map, only(lane), "an address");
    map_ = read_map(block_, warp.registers[corner.map][lane] + corner.offset, lane);
    if (map_.rank != corner.coordinates.size()) {
      fail(kIllegalInstruction, fmt::format("the tensor map has rank {}", map_.rank));
    }
    for (int axis = 0; axis < map_.rank; ++axis) {
      warp.require_written(corner.coordinates[axis], only(lane), "an address");
      corner_[axis] = static_cast<int32_t>(warp.registers[corner.coordinates[axis]][lane]);
      if (axis > 0) rows_ *= count_along(axis);
    }
    if (corner_[0] * map_.strides[0] % kChunkBytes != 0) {
      fail(kIllegalInstruction,
           fmt::format("the first coordinate, {}, is not at a multiple of 16 bytes", corner_[0]));
    }
    row_bytes_ = map_.box[0] * map_.strides[0];
    swizzle_ = {map_.swizzle_span, block_.machine.swizzle_error};
    if (start_ % swizzle_.period() != 0) {
      fail(kMisalignedAddress, fmt::format("misaligned: the tile at {} needs {} bytes' alignment",
                                           block_.describe_shared(start_), swizzle_.period()));
    }
    ++block_.counters.tma_instructions;
  }

  // To the same place in each of the blocks, with the mbarrier at the same offset in each.
  void load(Mask ranks, Word barrier_offset) {
    struct Receiver {
      Block* block;
      Mbarrier* barrier;
      Stamp stamp;
    };
    std::vector<Receiver> receivers;
    for (int rank : Each{ranks}) {
      Block& block = block_.cluster.block_of_rank(rank, lane_);
      Stamp stamp = warp_.stamp(lane_);
      // Another block never learns of this thread's visit. It must wait for the copy instead.
      Mbarrier& barrier = block.reach_mbarrier(
          barrier_offset, &block == &block_ ? Use::kAtomic : Use::kPoll, stamp);
      stamp.thread = kFirstEngine + barrier.engine();
      receivers.push_back({&block, &barrier, stamp});
    }
    uint8_t data[kLongestRow];
    uint8_t poison[kLongestRow];
    const Bytes staged{data, poison};
    for (Word row = 0; row < rows_; ++row) {
      std::memset(data, 0, row_bytes_);
      std::memset(poison, 0, row_bytes_);
      if (const Inside inside = clip(row); inside.size) {
        (staged + inside.skipped).copy_from(in_global(inside, Use::kTensorLoad), inside.size);
      }
      for (const auto& [block, barrier, stamp] : receivers) {
        for (Word at = 0; at < row_bytes_; at += kChunkBytes) {
          chunk(*block, row, at, Use::kTensorStore, stamp).copy_from(staged + at, kChunkBytes);
        }
      }
    }
    block_.counters.tma_load_bytes += bytes();
    const int thread = warp_.thread(lane_);
    for (const auto& [block, barrier, stamp] : receivers) {
      // Whoever sees the copy end knows that the phases which its thread waited for are over.
      if (block != &block_) block_.clocks.release_engines(thread, barrier->arriving);
      barrier->deliver(thread, bytes(), warp_.current->line);
    }
  }

  void store() {
    if (std::ranges::min(corner_) < 0) {
      fail(kIllegalInstruction, "a TMA store cannot start at a negative coordinate");
    }
    Stamp stamp = warp_.stamp(lane_);
    stamp.in_flight = true;
    StoreQueue& queue = warp_.store_queues[lane_];
    StoreQueue::Store pending{queue.committed, stamp, {start_, bytes()}};
    uint8_t data[kLongestRow];
    uint8_t poison[kLongestRow];
    const Bytes staged{data, poison};
    for (Word row = 0; row < rows_; ++row) {
      for (Word at = 0; at < row_bytes_; at += kChunkBytes) {
        (staged + at).copy_from(chunk(block_, row, at, Use::kTensorLoad, stamp), kChunkBytes);
      }
      const Inside inside = clip(row);
      if (!inside.size) continue;
      if (std::any_of(poison, poison + inside.size, std::identity())) {
        fail(kLaunchFailed, "poison (unwritten data) reaches memory: a TMA store at " +
                                block_.machine.memory.describe(inside.start));
      }
      in_global(inside, Use::kTensorStore).copy_from(staged, inside.size);
      pending.targets.push_back(inside);
    }
    queue.stores.push_back(std::move(pending));
    block_.counters.tma_store_bytes += bytes();
    block_.clocks.advance();  // So that its time tells this copy from the next.
  }

 private:
  // The part of a row that is inside the tensor, in global memory.
  struct Inside : Range {
    Word skipped = 0;
  };

  Word bytes() const { return rows_ * row_bytes_; }
  Word count_along(int axis) const { return (map_.box[axis] - 1) / map_.steps[axis] + 1; }

  [[noreturn]] void fail(Status status, const std::string& what) const {
    throw Fault{status, what, lane_};
  }

  Inside clip(Word row) const {
    const int64_t from = std::max<int64_t>(corner_[0], 0);
    const int64_t to = std::min(corner_[0] + map_.box[0], static_cast<int64_t>(map_.sizes[0]));
    if (from >= to) return {};
    const Word element = map_.strides[0];
    Word address = map_.address + from * element;
    for (int axis = 1; axis < map_.rank; ++axis) {
      const Word coordinate = corner_[axis] + row % count_along(axis) * map_.steps[axis];
      if (coordinate >= map_.sizes[axis]) return {};
      address += coordinate * map_.strides[axis];
      row /= count_along(axis);
    }
    return {{address, (to - from) * element}, (from - corner_[0]) * element};
  }

  Bytes chunk(Block& of, Word row, Word at, Use use, Stamp stamp) {
    return of.reach_chunk(swizzle_(start_ + row * row_bytes_ + at), use, stamp,
                          warp_.thread(lane_));
  }

  Bytes in_global(Range range, Use use) {
    const bool loads = use == Use::kTensorLoad;
    const auto place = [&] {
      return fmt::format("a TMA {} of {} bytes at {}", loads ? "load" : "store", range.size,
                         block_.machine.memory.describe(range.start));
    };
    Trace* trace = block_.cluster.trace(range.start);
    if (!trace || !trace->allocation.holds(range.start, range.size)) {
      fail(kIllegalAddress, "out of bounds: " + place());
    }
    const Word offset = range.start - trace->allocation.start;
    Stamp stamp = warp_.stamp(lane_);
    stamp.in_flight = !loads;
    try {
      if (trace->races) trace->races->check({use, stamp, offset, range.size});
    } catch (const Race& race) {
      fail(kLaunchFailed, "race: " + place() + block_.describe(race));
    }
    Counters& counters = block_.counters;
    (loads ? counters.load_bytes : counters.store_bytes) += range.size;
    for (Word sector = offset / kSectorBytes; sector * kSectorBytes < offset + range.size;
         ++sector) {
      ++(loads ? counters.load_sectors : counters.store_sectors);
      trace->count_distinct(sector, loads, counters);
    }
    return trace->allocation.bytes + offset;
  }

  Warp& warp_;
  Block& block_;
  int lane_;
  Word start_;
  TensorMap map_;
  std::array<int64_t, TensorMap::kMostRank> corner_{};
  Word rows_ = 1;
  Word row_bytes_;
  Swizzle swizzle_;
};

// CUTLASS starts each store from a whole warp. Those copies write the same bytes, so the first
// lane's stands for them all.
void store(Warp& warp, Mask active, const Corner& box, const Address& tile) {
  std::vector<Register> operands = box.coordinates;
  operands.insert(operands.end(), {box.map, tile.base});
  const int leader = first(active);
  for (int lane : Each{active}) {
    const auto is_leaders = [&](Register r) {
      return warp.registers[r][lane] == warp.registers[r][leader];
    };
    if (lane == leader || !std::ranges::all_of(operands, is_leaders)) {
      Copy(warp, lane, box, shared_address(warp, lane, tile)).store();
    }
  }
}

void load(Warp& warp, int lane, const Corner& box, const Address& tile, const Address& barrier,
          std::optional<Register> receivers) {
  Cluster& cluster = warp.block->cluster;
  const Cluster::Place to = cluster.locate(warp, lane, shared_address(warp, lane, tile));
  const Cluster::Place signal = cluster.locate(warp, lane, shared_address(warp, lane, barrier));
  if (&to.block != &signal.block) {
    throw Fault{kIllegalAddress, "the tile and its mbarrier are in different blocks", lane};
  }
  Mask ranks = only(static_cast<int>(to.block.rank));
  if (receivers) {
    warp.require_written(*receivers, only(lane), "the mask of a multicast");
    ranks = static_cast<Mask>(warp.registers[*receivers][lane]);
    if (!ranks) throw Fault{kIllegalInstruction, "the mask of the multicast is empty", lane};
  }
  Copy(warp, lane, box, to.offset).load(ranks, signal.offset);
}

void copy_tensor(Decoder& d) {
  const size_t rank = d.choose({"1d", "2d", "3d", "4d", "5d"})[0] - '0';
  const bool loads = d.choose({"mbarrier::complete_tx::bytes", "bulk_group"}) != "bulk_group";
  d.accept("tile");
  d.expect("global");
  if (d.space() != Space::kShared) d.fail("it copies only to or from shared memory");
  size_t next = loads ? 3 : 2;
  std::optional<Register> receivers;
  if (loads && d.accept("multicast::cluster")) receivers = d.source(next++, {Type::kBits, 16});
  if (d.accept("L2::cache_hint")) d.source(next, ptx::kB64);
  const Address tile = d.address(loads ? 0 : 1, Space::kShared);
  const Corner box = corner(d, loads ? 1 : 0, rank);
  if (!loads) {
    d.emit([=](Warp& warp, Mask active) { store(warp, active, box, tile); });
    return;
  }
  d.emit([=, barrier = d.address(2, Space::kShared)](Warp& warp, Mask active) {
    for (int lane : Each{active}) load(warp, lane, box, tile, barrier, receivers);
  });
}

void wait_for_stores(Decoder& d) {
  d.emit([only_reads = d.accept("read"), may_remain = d.operand(0).value](Warp& warp, Mask active) {
    Block& block = *warp.block;
    for (int lane : Each{active}) {
      auto& [stores, committed] = warp.store_queues[lane];
      const auto is_over = [&](const auto& store) { return store.group + may_remain < committed; };
      for (StoreQueue::Store& store : stores) {
        if (!is_over(store)) break;
        if (store.source.size) block.shared_races.end_load(store.source, store.stamp);
        store.source = {};
        if (only_reads) continue;
        for (const Range& target : store.targets) {
          Trace& trace = *block.cluster.trace(target.start);
          if (trace.races) trace.races->land(target.start - trace.allocation.start, target.size);
        }
      }
      if (!only_reads) std::erase_if(stores, is_over);
    }
  });
}

void bulk(Decoder& d) {
  d.expect("async");
  const std::string_view action = d.choose({"tensor", "commit_group", "wait_group"});
  if (action == "tensor") return copy_tensor(d);
  if (action == "wait_group") return wait_for_stores(d);
  d.emit([](Warp& warp, Mask active) {
    for (int lane : Each{active}) ++warp.store_queues[lane].committed;
  });
}

void prefetch_map(Decoder& d) {
  d.emit([address = d.address(0, d.space())](Warp& warp, Mask active) {
    warp.require_written(address.base, active, "an address");
  });
}

}  // namespace

bool decode_tensor_copy(Decoder& d) {
  if (d.opcode == "cp" && d.accept("bulk"))
    bulk(d);
  else if (d.opcode == "prefetch" && d.accept("tensormap"))
    prefetch_map(d);
  else
    return false;
  return true;
}

}  // namespace simulator
