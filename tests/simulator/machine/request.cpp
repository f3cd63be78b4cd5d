#include "tests/simulator/machine/request.h"

#include <fmt/core.h>

#include <cstring>

namespace simulator {
namespace {

bool loads(Use use) { return use == Use::kLoad || use == Use::kPoll; }

// Sorts them.
Word count_distinct(Word* values, int count) {
  if (!std::is_sorted(values, values + count)) std::sort(values, values + count);
  return std::unique(values, values + count) - values;
}

}  // namespace

Request::Request(Warp& warp, const Address& address, Mask lanes, Use use, int size)
    : warp_(warp), block_(*warp.block), address_(address), use_(use), size_(size) {
  warp.require_written(address.base, lanes, "an address");
}

void Request::fail(Status status, int lane, const char* what, const char* space,
                   const std::string& where) const {
  const char* use = loads(use_) ? "load" : use_ == Use::kAtomic ? "atomic" : "store";
  throw Fault{status, fmt::format("{}: a {}-byte {} {} at {}", what, size_, space, use, where),
              lane};
}

inline Access Request::access(int lane, Word offset, int length, Bytes place, Bytes stored) const {
  const Stamp stamp{block_.clocks.now(), static_cast<uint32_t>(warp_.thread(lane)),
                    use_ == Use::kAsyncStore, static_cast<uint32_t>(warp_.current->line)};
  const bool same = stored.data && *place.poison == *stored.poison &&
                    std::memcmp(place.data, stored.data, length) == 0;
  return {use_, stamp, offset, static_cast<Word>(length), same};
}

inline Bytes Request::in_global(int lane, Word address, int length, Bytes stored) {
  const auto refuse = [&](Status status, const char* what, const std::string& more = "") {
    fail(status, lane, what, "global", block_.machine.memory.describe(address) + more);
  };
  if (!trace_ || !trace_->allocation.holds(address, length)) {
    trace_ = block_.cluster.trace(address);
    if (!trace_ || !trace_->allocation.holds(address, length)) {
      refuse(kIllegalAddress, "out of bounds");
    }
  }
  if (address & (size_ - 1)) refuse(kMisalignedAddress, "misaligned");
  if (stored.poison && std::any_of(stored.poison, stored.poison + length, std::identity())) {
    refuse(kLaunchFailed, "poison (unwritten data) reaches memory");
  }
  const Word offset = address - trace_->allocation.start;
  const Bytes place = trace_->allocation.bytes + offset;
  try {
    if (trace_->races) trace_->races->check(access(lane, offset, length, place, stored));
  } catch (const Race& race) {
    refuse(kLaunchFailed, "race", block_.describe(race));
  }

  global_bytes_ += length;
  const Word sector = address / kSectorBytes;
  if (sector_count_ > 0 && sectors_[sector_count_ - 1] == sector) return place;
  sectors_[sector_count_++] = sector;
  trace_->count_distinct(offset / kSectorBytes, loads(use_), block_.counters);
  return place;
}

inline Bytes Request::in_shared(int lane, Word offset, int length, Bytes stored) {
  if (!shared_array_.holds(offset, length)) {
    const auto found = std::ranges::find_if(
        block_.shared_arrays, [&](const Range& array) { return array.holds(offset, length); });
    if (found == block_.shared_arrays.end()) {
      if (Range{1, block_.cluster.blocks.size()}.holds(offset >> kRankShift, 1)) {
        fail(kIllegalInstruction, lane, "only arrivals and TMA loads are simulated there", "shared",
             "an address from mapa");
      }
      fail(kIllegalAddress, lane, "out of bounds", "shared", block_.describe_shared(offset));
    }
    shared_array_ = *found;
  }
  if (offset & (size_ - 1)) {
    fail(kMisalignedAddress, lane, "misaligned", "shared", block_.describe_shared(offset));
  }
  const Bytes place = block_.shared.bytes() + offset;
  try {
    block_.shared_races.check(access(lane, offset, length, place, stored));
  } catch (const Race& race) {
    fail(kLaunchFailed, lane, "race", "shared",
         block_.describe_shared(offset) + block_.describe(race));
  }
  shared_lanes_ |= only(lane);
  shared_offsets_[lane] = offset;
  return place;
}

Bytes Request::reach(int lane, int length, Bytes stored) {
  const Word address = warp_.registers[address_.base][lane] + address_.offset;
  const bool generic = address_.space == Space::kGeneric;
  const Space space = generic ? static_cast<Space>(address >> kWindowShift) : address_.space;
  const Word offset = generic ? address - window(space) : address & low_bits(32);
  if (space == Space::kShared) return in_shared(lane, offset, length, stored);
  if (space != Space::kLocal && space != Space::kParameter) {
    return in_global(lane, address, length, stored);
  }

  const bool local = space == Space::kLocal;
  const Word size = local ? block_.program.local_bytes : block_.program.parameter_bytes;
  const bool inside = Range{0, size}.holds(offset, length) && (local || loads(use_));
  if (!inside || offset & (size_ - 1)) {
    fail(inside ? kMisalignedAddress : kIllegalAddress, lane,
         inside ? "misaligned" : "out of bounds", local ? "local" : "parameter",
         fmt::format("offset {} of {} bytes", static_cast<int32_t>(offset), size));
  }
  if (!local) return block_.parameters.bytes() + offset;
  if (!generic) block_.counters.local_bytes += length;
  return warp_.local.bytes() + (lane * size + offset);
}

// The 32 banks deliver 128 bytes at once, so lanes are served in phases of that much. A phase is
// repeated for each further word that it wants from one bank.
Word Request::count_bank_conflicts() {
  const int unit_shift = first(std::max(size_, 4));
  const int per_phase = 128 >> unit_shift;
  Word conflicts = 0;
  for (int start = 0; start < kWarpSize; start += per_phase) {
    const Mask lanes = shared_lanes_ & static_cast<Mask>(low_bits(per_phase) << start);
    if (!lanes) continue;
    ++block_.counters.shared_phases;
    Lanes units;
    Lanes held;
    int count = 0;
    Mask busy = 0;
    bool clash = false;
    for (int lane : Each{lanes}) {
      const Word unit = units[count++] = shared_offsets_[lane] >> unit_shift;
      const int bank = static_cast<int>(unit) & (per_phase - 1);
      clash |= has(busy, bank) && held[bank] != unit;
      busy |= only(bank);
      held[bank] = unit;
    }
    if (!clash) continue;
    Lanes depth{};
    const Word distinct = count_distinct(units.data(), count);
    for (Word i = 0; i < distinct; ++i) ++depth[units[i] & (per_phase - 1)];
    conflicts += std::ranges::max(depth) - 1;
  }
  return conflicts;
}

Word Request::count() {
  Counters& counters = block_.counters;
  if (sector_count_ > 0) {
    const bool load = loads(use_);
    ++(load ? counters.load_requests : counters.store_requests);
    (load ? counters.load_bytes : counters.store_bytes) += global_bytes_;
    (load ? counters.load_sectors : counters.store_sectors) +=
        count_distinct(sectors_.data(), sector_count_);
  }
  const Word conflicts = shared_lanes_ ? count_bank_conflicts() : 0;
  counters.bank_conflicts += conflicts;
  return conflicts;
}

}  // namespace simulator
