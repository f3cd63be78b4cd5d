// Loads, stores, atomics and asynchronous copies.

#include <fmt/core.h>

#include <cstring>

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

constexpr int kWidestAccess = 32;

void skip_cache_hints(Decoder& d) {
  d.accept_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  d.accept_any({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
                "L1::no_allocate"});
  d.accept_any({"L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  d.accept_any({"L2::64B", "L2::128B", "L2::256B"});
}

// Returns whether the access is one that other threads may be watching.
bool take_ordering(Decoder& d) {
  d.accept_any({"cta", "gpu", "sys"});
  const bool fences = !d.accept_any({"acquire", "release", "acq_rel"}).empty();
  d.builder.program.has_fences |= fences;
  return fences || !d.accept_any({"volatile", "relaxed"}).empty();
}

std::vector<Register> elements(Decoder& d, size_t operand, Type type) {
  const std::string_view vector = d.accept_any({"v2", "v4", "v8"});
  std::vector<Register> registers = d.list(operand, type, vector.empty() ? 1 : vector[1] - '0');
  if (registers.size() * type.bytes() > kWidestAccess) d.fail("the vector is too wide");
  return registers;
}

void load(Decoder& d) {
  const Use use = take_ordering(d) ? Use::kPoll : Use::kLoad;
  skip_cache_hints(d);
  d.accept("nc");
  const bool parameter = d.accept("param");
  const Address address = d.address(1, d.space());
  const Type type = d.type();
  const std::vector<Register> results = elements(d, 0, type);
  const int bytes = type.bytes();
  const int size = bytes * static_cast<int>(results.size());
  const Integer integer(8 * bytes, type.is_signed());
  const bool by_name = parameter && !d.operand(1).items[0].name.starts_with('%');

  d.emit([=](Warp& warp, Mask active) {
    Registers& registers = warp.registers;
    Request request(warp, address, active, use, size);
    // Every lane gets the same from a kernel's parameter.
    if (by_name && registers[address.base][0] >= window(Space::kParameter)) {
      const Bytes from = request.reach(first(active));
      for (size_t i = 0; i < results.size(); ++i) {
        registers.fill(results[i], integer.extend(read_word(from.data + i * bytes, bytes)), active);
      }
      return;
    }
    for (int lane : Each{active}) {
      Bytes from = request.reach(lane);
      for (Register result : results) {
        registers.set(result, lane, integer.extend(read_word(from.data, bytes)),
                      integer.extend(read_word(from.poison, bytes)));
        from = from + bytes;
      }
    }
    request.count();
  });
}

void store(Decoder& d) {
  take_ordering(d);
  skip_cache_hints(d);
  const bool parameter = d.accept("param");
  const Address address = d.address(0, d.space());
  const Type type = d.type();
  const std::vector<Register> values = elements(d, 1, type);
  const int bytes = type.bytes();
  const int size = bytes * static_cast<int>(values.size());
  if (!parameter) note_store(d, address.space, size);

  d.emit([=](Warp& warp, Mask active) {
    Request request(warp, address, active, Use::kStore, size);
    uint8_t data[kWidestAccess + sizeof(Word)];
    uint8_t poison[sizeof data];
    for (int lane : Each{active}) {
      for (size_t i = 0; i < values.size(); ++i) {
        const Word unknown = warp.registers.poison(values[i], lane);
        std::memcpy(data + i * bytes, &warp.registers[values[i]][lane], sizeof(Word));
        std::memcpy(poison + i * bytes, &unknown, sizeof(Word));
      }
      request.reach(lane, size, {data, poison}).copy_from({data, poison}, size);
    }
    request.count();
  });
}

using Update = std::function<Word(Word old, Word b, Word c)>;

Update atomic_update(Decoder& d, std::string_view name, Type type, Space space) {
  if (name == "exch") return [](Word, Word b, Word) { return b; };
  if (name == "cas") return [](Word old, Word b, Word c) { return old == b ? c : old; };
  if (name == "inc") return [](Word old, Word b, Word) { return old >= b ? 0 : old + 1; };
  if (name == "dec")
    return [](Word old, Word b, Word) { return old == 0 || old > b ? b : old - 1; };
  if (!type.is_float()) {
    return [combine = integer_combiner(name, type)](Word old, Word b, Word) {
      return combine(old, b);
    };
  }
  if (name != "add") d.fail("only addition is atomic on floats");
  d.accept("noftz");
  // The adders at the L2 cache flush subnormal f32 numbers.
  const bool flushes = type == ptx::kF32 && space != Space::kShared;
  const Type element = type.element();
  const auto flushed = [=](Word a) { return flushes ? flush(a, element) : a; };
  return [=](Word old, Word b, Word) {
    Word result = 0;
    for (int shift = 0; shift < type.bits * type.elements; shift += type.bits) {
      const double sum =
          widen(flushed(old >> shift), element) + widen(flushed(b >> shift), element);
      result |= flushed(narrow(sum, element)) << shift;
    }
    return result;
  };
}

void atomic(Decoder& d) {
  take_ordering(d);
  const std::string_view name =
      d.choose({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  const Type type = d.type();
  const int bytes = type.bytes();
  const size_t at = d.opcode == "atom" ? 1 : 0;
  const Register result = at ? d.result() : d.builder.fresh(64);
  const Address address = d.address(at, d.space());
  const Register b = d.source(at + 1, type);
  const Register c = name == "cas" ? d.source(at + 2, type) : b;
  const Update update = atomic_update(d, name, type, address.space);
  const bool replaces = name == "exch";
  note_store(d, address.space, bytes);

  d.emit([=](Warp& warp, Mask active) {
    Registers& registers = warp.registers;
    Request request(warp, address, active, Use::kAtomic, bytes);
    for (int lane : Each{active}) {
      const Bytes place = request.reach(lane);
      const Word old = read_word(place.data, bytes);
      const Word old_poison = read_word(place.poison, bytes);
      const Word value = update(old, registers[b][lane], registers[c][lane]);
      const bool unknown =
          registers.poison(b, lane) || registers.poison(c, lane) || (old_poison && !replaces);
      if (unknown && !request.is_shared(lane)) {
        throw Fault{kLaunchFailed, "poison (unwritten data) reaches a global atomic", lane};
      }
      std::memcpy(place.data, &value, bytes);
      std::memset(place.poison, unknown ? 0xff : 0, bytes);
      registers.set(result, lane, old, old_poison);
    }
    request.count();
  });
}

// The bytes are written at once, but touching them is a race until their thread has waited.
void copy_async(Decoder& d) {
  if (d.space() != Space::kShared || d.space() != Space::kGlobal) {
    d.fail("it copies only from global to shared memory");
  }
  const bool only_16 = d.choose({"ca", "cg"}) == "cg";
  skip_cache_hints(d);
  const Address to = d.address(0, Space::kShared);
  const Address from = d.address(1, Space::kGlobal);
  const int size = static_cast<int>(d.operand(2).value);
  if (size != 16 && (only_16 || (size != 4 && size != 8))) d.fail("it cannot copy that size");
  // Either how many bytes to read, or a predicate that says to read none. The rest are zeros.
  const Register limit = d.source(d.operand_count() > 3 ? 3 : 2, ptx::kB32);
  note_store(d, Space::kShared, size);

  d.emit([=](Warp& warp, Mask active) {
    warp.require_written(limit, active, "the size of a copy");
    Request reads(warp, from, active, Use::kLoad, size);
    Request writes(warp, to, active, Use::kAsyncStore, size);
    for (int lane : Each{active}) {
      const Word given = warp.registers[limit][lane];
      const Word length = limit.mask != 1 ? given : given ? 0 : size;
      if (length > static_cast<Word>(size)) {
        throw Fault{kIllegalInstruction,
                    fmt::format("a copy of {} bytes is to read {}", size, length), lane};
      }
      uint8_t data[16] = {};
      uint8_t poison[16] = {};
      const Bytes copied{data, poison};
      if (const int count = static_cast<int>(length))
        copied.copy_from(reads.reach(lane, count), count);
      writes.reach(lane, size, copied).copy_from(copied, size);
      CopyQueue& queue = warp.copy_queues[lane];
      queue.copies.push_back(
          {{writes.shared_offset(lane), static_cast<Word>(size)}, queue.committed});
    }
    reads.count();
    warp.block->counters.cp_async_conflicts += writes.count();
  });
}

void asynchronous(Decoder& d) {
  d.expect("async");
  const std::string_view action = d.accept_any({"commit_group", "wait_group", "wait_all"});
  if (action.empty()) return copy_async(d);
  if (action != "wait_group") {
    d.emit([](Warp& warp, Mask active) {
      for (int lane : Each{active}) ++warp.copy_queues[lane].committed;
    });
  }
  if (action == "commit_group") return;
  const Word may_remain = action == "wait_group" ? d.operand(0).value : 0;
  d.emit([=](Warp& warp, Mask active) {
    for (int lane : Each{active}) {
      auto& [copies, committed] = warp.copy_queues[lane];
      while (!copies.empty() && copies.front().group + may_remain < committed) {
        warp.block->shared_races.land(copies.front().start, copies.front().size);
        copies.pop_front();
      }
    }
  });
}

// Memory is sequentially consistent here, so a fence has nothing to do.
void fence(Decoder& d) {
  d.accept_any({"sc", "acq_rel"});
  d.choose({"cta", "gl", "gpu", "sys"});
  d.builder.program.has_fences = true;
}

void prefetch(Decoder& d) {
  d.choose({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
  d.address(0, d.space());
}

}  // namespace

void note_store(Decoder& d, Space space, int bytes) {
  Program& program = d.builder.program;
  if (space == Space::kShared || space == Space::kGeneric) {
    program.narrowest_shared_store = std::min(program.narrowest_shared_store, bytes);
  }
  if (space == Space::kGlobal || space == Space::kGeneric) {
    program.narrowest_global_store = std::min(program.narrowest_global_store, bytes);
  }
}

bool decode_memory(Decoder& d) {
  if (d.opcode == "ld" || d.opcode == "ldu")
    load(d);
  else if (d.opcode == "st")
    store(d);
  else if (d.opcode == "atom" || d.opcode == "red")
    atomic(d);
  else if (d.opcode == "cp")
    asynchronous(d);
  else if (d.opcode == "membar" || d.opcode == "fence")
    fence(d);
  else if (d.opcode == "prefetch")
    prefetch(d);
  else
    return false;
  return true;
}

}  // namespace simulator
