#include "tile/lowering/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "ir/algebra/print.h"
#include "ir/algebra/simplify.h"
#include "tile/greatest.h"

namespace kiln::lowering {
namespace {

using ir::Expr;
using tile::Greatest;

constexpr std::int64_t kAlignment = 64;

Expr room_for(const tile::Buffer& buffer) {
  return ceil_div(buffer.bytes(), kAlignment) * kAlignment;
}

// Local buffers are stacked as their scopes nest.
void stack_locals(tile::Module& module, std::span<const tile::Statement> block, Expr top,
                  Greatest& highest) {
  for (const tile::Statement& statement : block) {
    if (const auto* loop = std::get_if<tile::Loop>(&statement))
      stack_locals(module, loop->body, top, highest);
    if (const auto* allocate = std::get_if<tile::Allocate>(&statement)) {
      module.buffers[allocate->buffer].offset = top;
      top = top + room_for(module.buffers[allocate->buffer]);
    }
  }
  highest.include(top);
}

// The first and the last group that use a buffer.
struct LiveRange {
  int first = -1;
  int last = -1;
};

std::span<const tile::Statement> statements_of(const Group& group, const tile::Block& block) {
  return std::span(block).subspan(group.first, group.count);
}

std::vector<LiveRange> live_ranges(const tile::Module& module, const tile::Block& block,
                                   std::span<const Group> groups) {
  std::vector<LiveRange> live(module.buffers.size());
  for (int group = 0; group < std::ssize(groups); ++group) {
    for (const int buffer : tile::buffers_in(statements_of(groups[group], block)))
      live[buffer] = {live[buffer].first < 0 ? group : live[buffer].first, group};
  }
  return live;
}

// Sizes may be unknown until a call, so the workspace is a row of slots, each as large as the
// largest buffer that it ever holds. A buffer prefers a slot that has held one of its size.
Expr assign_slots(tile::Module& module, const std::vector<LiveRange>& live) {
  struct Slot {
    Greatest bytes;
    int busy_until = -1;
    std::vector<int> buffers;
  };
  std::vector<int> order;
  for (int buffer = 0; buffer < std::ssize(live); ++buffer) {
    if (module.buffers[buffer].space == tile::Space::workspace && live[buffer].first >= 0)
      order.push_back(buffer);
  }
  std::ranges::stable_sort(order, {}, [&](int buffer) { return live[buffer].first; });

  std::vector<Slot> slots;
  for (const int buffer : order) {
    const Expr bytes = room_for(module.buffers[buffer]);
    const auto is_free = [&](const Slot& slot) { return slot.busy_until < live[buffer].first; };
    auto slot = std::ranges::find_if(
        slots, [&](const Slot& s) { return is_free(s) && s.bytes.value() == bytes; });
    if (slot == slots.end()) slot = std::ranges::find_if(slots, is_free);
    if (slot == slots.end()) slot = slots.emplace(slots.end());
    slot->bytes.include(bytes);
    slot->busy_until = live[buffer].last;
    slot->buffers.push_back(buffer);
  }
  Expr top = ir::integer(0);
  for (const Slot& slot : slots) {
    for (const int buffer : slot.buffers) module.buffers[buffer].offset = top;
    top = top + slot.bytes.value();
  }
  return top;
}

// A call that needs no bytes needs no slack.
Expr with_slack(const Expr& bytes) { return bytes + min(bytes, ir::integer(1)) * tile::kSlack; }

// Gives the bytes that the workers share, and those of each.
std::pair<Expr, Expr> plan_workspace(tile::Module& module, const tile::Block& block,
                                     std::span<const Group> groups) {
  Greatest locals;
  for (const Group& group : groups)
    stack_locals(module, statements_of(group, block), ir::integer(0), locals);
  return {with_slack(assign_slots(module, live_ranges(module, block, groups))),
          with_slack(locals.value())};
}

// They are numbered as binding writes them, so that code which binds alike numbers them alike.
void number_constants(tile::Module& module) {
  tile::for_each_statement(module.prepare, [&](const tile::Statement& statement) {
    const auto* compute = std::get_if<tile::Compute>(&statement);
    if (compute == nullptr) return;
    for (const int number : compute->written_buffers()) {
      tile::Buffer& buffer = module.buffers[number];
      if (buffer.space != tile::Space::constant || buffer.argument >= 0) continue;
      buffer.argument = static_cast<int>(module.constant_bytes.size());
      buffer.offset = ir::integer(0);
      module.constant_bytes.push_back(room_for(buffer) + tile::kSlack);
    }
  });
}

}  // namespace

GroupedModule plan_memory(GroupedModule lowered) {
  tile::Module& module = lowered.module;
  std::tie(module.shared_bytes, module.local_bytes) =
      plan_workspace(module, module.run, lowered.groups);
  std::tie(module.binding_shared_bytes, module.binding_local_bytes) =
      plan_workspace(module, module.prepare, lowered.prepared_groups);
  number_constants(module);
  return lowered;
}

std::string describe_memory(const tile::Module& module) {
  const ir::Namer name = [&](const Expr& size) { return module.program->sizes[size->value].name; };
  std::string text;
  for (const tile::Buffer& buffer : module.buffers) {
    if (buffer.offset && buffer.space != tile::Space::constant)
      text += fmt::format("{} at byte {}\n", buffer.name, to_text(buffer.offset, name));
  }
  return text;
}

}  // namespace kiln::lowering
