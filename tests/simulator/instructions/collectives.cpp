// Barriers, and exchanges between the lanes of a warp. As in PTX, only barriers order memory.

#include <fmt/core.h>

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

// Makes the instruction wait for the lanes that its last operand names.
Register wait_for_members(Decoder& d) {
  d.expect("sync");
  const Register members = d.source(d.operand_count() - 1, ptx::kB32);
  d.builder.last().ready = [=](Warp& warp, Mask active) {
    warp.require_written(members, active, "a member mask");
    Mask wanted = 0;
    for (int lane : Each{active}) {
      const auto named = static_cast<Mask>(warp.registers[members][lane]);
      if (!has(named, lane)) {
        throw Fault{kIllegalInstruction,
                    fmt::format("the member mask {:#x} leaves this lane out", named), lane};
      }
      wanted |= named;
    }
    return (wanted & warp.live & ~active) == 0;
  };
  return members;
}

// Calls `act` with each set of lanes that name one another.
template <class Act>
void for_each_group(Warp& warp, Register members, Mask active, Act act) {
  while (active) {
    const Mask group = static_cast<Mask>(warp.registers[members][first(active)]) & active;
    act(group);
    active &= ~group;
  }
}

// Gives every lane of a group one value made from all of theirs.
void emit_summary(Decoder& d, Register input, std::function<Word(const Lanes&, Mask)> summarise) {
  const Register members = wait_for_members(d);
  d.emit([=, result = d.result()](Warp& warp, Mask active) {
    for_each_group(warp, members, active, [&](Mask group) {
      Lanes values;
      values.fill(summarise(warp.registers[input], group));
      warp.registers.write(result, values, group,
                           warp.registers.poisoned(input) & group ? group : 0);
    });
  });
}

void vote(Decoder& d) {
  const std::string_view mode = d.choose({"all", "any", "uni", "ballot"});
  d.type();
  const Register input = d.source(1, ptx::kPredicate);
  emit_summary(d, input, [=](const Lanes& values, Mask group) -> Word {
    Mask ayes = 0;
    for (int lane : Each{group}) ayes |= static_cast<Mask>(values[lane] << lane);
    if (mode == "ballot") return ayes;
    return mode == "any" ? ayes != 0 : ayes == group || (mode == "uni" && ayes == 0);
  });
}

void reduce(Decoder& d) {
  const std::string_view name = d.choose({"add", "min", "max", "and", "or", "xor"});
  const Type type = d.type();
  if (type.is_float()) d.fail("it is simulated only for integers");
  emit_summary(d, d.source(1, type),
               [combine = integer_combiner(name, type)](const Lanes& values, Mask group) {
                 Word total = values[first(group)];
                 for (int lane : Each{group & (group - 1)}) total = combine(total, values[lane]);
                 return total;
               });
}

void match(Decoder& d) {
  d.expect("any");
  const Register input = d.source(1, d.type());
  const Register members = wait_for_members(d);
  d.emit([=, result = d.result()](Warp& warp, Mask active) {
    for_each_group(warp, members, active, [&](Mask group) {
      const Lanes& values = warp.registers[input];
      Lanes alike{};
      for (int lane : Each{group}) {
        for (int other : Each{group})
          alike[lane] |= values[other] == values[lane] ? only(other) : 0;
      }
      warp.registers.write(result, alike, group,
                           warp.registers.poisoned(input) & group ? group : 0);
    });
  });
}

void shuffle(Decoder& d) {
  const char mode = d.choose({"up", "down", "bfly", "idx"})[0];
  const std::vector<Register> inputs = d.sources(3, d.type());
  const std::vector<Register> results = d.list(0, ptx::kB32, 1, 2);
  const Register members = wait_for_members(d);
  d.emit([=](Warp& warp, Mask active) {
    Registers& registers = warp.registers;
    const Mask lost = registers.poisoned(inputs[1]) | registers.poisoned(inputs[2]);
    Lanes values;
    Lanes poison;
    Lanes in_range{};
    for (int lane : Each{active}) {
      const int b = static_cast<int>(registers[inputs[1]][lane] & 31);
      const int c = static_cast<int>(registers[inputs[2]][lane] & 0x1f1f);
      const int segment = c >> 8;
      const int limit = (lane & segment) | (c & 31 & ~segment);
      int from = mode == 'u'   ? lane - b
                 : mode == 'd' ? lane + b
                 : mode == 'b' ? lane ^ b
                               : (lane & segment) | (b & ~segment);
      in_range[lane] = mode == 'u' ? from >= limit : from <= limit;
      if (!in_range[lane]) from = lane;
      const bool takes_part = has(static_cast<Mask>(registers[members][lane]) & active, from);
      values[lane] = registers[inputs[0]][from];
      poison[lane] = takes_part && !has(lost, lane) ? registers.poison(inputs[0], from) : ~Word{0};
    }
    for (int lane : Each{active}) registers.set(results[0], lane, values[lane], poison[lane]);
    if (results.size() == 2) registers.write(results[1], in_range, active, lost);
  });
}

// PTX does not say which lane it is, but CUTLASS relies on the first.
void elect(Decoder& d) {
  const std::vector<Register> results = d.list(0, ptx::kB32, 2);
  d.emit([=, members = wait_for_members(d)](Warp& warp, Mask active) {
    for_each_group(warp, members, active, [&](Mask group) {
      const int leader = first(group);
      warp.registers.fill(results[0], leader, group);
      warp.registers.fill(results[1], 0, group);
      warp.registers.fill(results[1], 1, only(leader));
    });
  });
}

void warp_barrier(Decoder& d) {
  d.emit([members = wait_for_members(d)](Warp& warp, Mask active) {
    for_each_group(warp, members, active, [&](Mask group) {
      if (group == warp.live)
        warp.block->clocks.synchronise_warp(warp.id);
      else
        warp.block->clocks.synchronise_lanes(warp.id, group);
    });
  });
}

// One instruction to arrive, and a second to wait.
void block_barrier(Decoder& d) {
  d.accept("cta");
  d.accept("aligned");
  const std::string_view mode = d.choose({"sync", "arrive", "red"});
  const bool reduces = mode == "red";
  const bool waits = mode != "arrive";
  const size_t at = reduces ? 1 : 0;
  const Register zero = d.builder.constant(0);
  const Register barrier = d.source(at, ptx::kB32);
  const Register threads = d.operand_count() > 2 * at + 1 ? d.source(at + 1, ptx::kB32) : zero;
  const Register aye = reduces ? d.source(d.operand_count() - 1, ptx::kPredicate) : zero;
  d.builder.last().ready = [](Warp& warp, Mask active) { return active == warp.live; };
  d.emit([=](Warp& warp, Mask active) {
    for (Register input : {barrier, threads, aye}) warp.require_written(input, active, "a barrier");
    const Registers& registers = warp.registers;
    warp.block->arrive(warp, registers[barrier][first(active)], registers[threads][first(active)],
                       waits, registers.truth(aye) & active);
  });
  if (!waits) return;
  d.builder.continue_statement();
  d.builder.last().ready = [](Warp& warp, Mask) { return !warp.at_barrier; };
  if (!reduces) return;
  const std::string_view name = d.choose({"popc", "and", "or"});
  d.type();
  d.emit([=, result = d.result()](Warp& warp, Mask active) {
    const Word votes = warp.barrier_votes;
    warp.registers.fill(result,
                        name == "popc" ? votes
                        : name == "or" ? votes > 0
                                       : votes == warp.barrier_voters,
                        active);
  });
}

void barrier(Decoder& d) { d.accept("warp") ? warp_barrier(d) : block_barrier(d); }

void active_mask(Decoder& d) {
  d.type();
  d.emit([result = d.result()](Warp& warp, Mask active) {
    warp.registers.fill(result, active, active);
  });
}

void trap(Decoder& d) {
  d.emit([](Warp&, Mask active) { throw Fault{kLaunchFailed, "trap", first(active)}; });
}

void sleep(Decoder& d) { d.source(0, d.type()); }

}  // namespace

bool decode_collective(Decoder& d) {
  static const std::map<std::string_view, void (*)(Decoder&)> kOpcodes = {
      {"bar", barrier},     {"barrier", barrier}, {"shfl", shuffle},           {"vote", vote},
      {"redux", reduce},    {"match", match},     {"activemask", active_mask}, {"trap", trap},
      {"nanosleep", sleep}, {"elect", elect},
  };
  const auto found = kOpcodes.find(d.opcode);
  if (found != kOpcodes.end()) found->second(d);
  return found != kOpcodes.end();
}

}  // namespace simulator
