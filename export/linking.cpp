#include "export/linking.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "ir/algebra/build.h"
#include "runtime/arguments.h"
#include "support/stack.h"

namespace kiln::exporting {
namespace {

using ir::Expr;
using ir::Op;

// A GPU's kernels take arguments to be aligned to less.
constexpr std::int64_t kSlotAlignment = 256;

Expr aligned(const Expr& bytes) { return ceil_div(bytes, kSlotAlignment) * kSlotAlignment; }

// The greatest of some byte counts, of which most are the same.
class Greatest {
 public:
  void include(const Expr& bytes) {
    if (std::ranges::count(counts_, bytes) == 0) counts_.push_back(bytes);
  }
  [[nodiscard]] Expr value() const {
    return std::accumulate(counts_.begin(), counts_.end(), ir::integer(0),
                           [](const Expr& a, const Expr& b) { return max(a, b); });
  }

 private:
  std::vector<Expr> counts_;
};

// The workspace of binding, or that of a call: what the steps use in turn, and then the slots.
struct Workspace {
  struct Slot {
    Greatest bytes;
    std::vector<int> buffers;
  };

  Greatest shared;
  Greatest local;
  std::map<int, Slot> slots;

  /// Gives the bytes that the workers share.
  Expr place_slots(tile::Module& module) const {
    Expr top = aligned(shared.value());
    for (const auto& [number, slot] : slots) {
      for (const int buffer : slot.buffers) module.buffers[buffer].offset = top;
      top = top + aligned(slot.bytes.value());
    }
    return top + tile::kSlack;
  }
};

// Puts the whole's numbers for a step's, of sizes, tensors and buffers.
class Renumbering {
 public:
  Renumbering(const parts::Step& step, std::vector<int> buffers)
      : step_(step), buffers_(std::move(buffers)) {}

  Expr operator()(const Expr& expr) { return expr ? rewriter_(expr) : expr; }

  void append(tile::Block& block, tile::Block added) {
    for (tile::Statement& statement : added) {
      std::visit([&](auto& each) { apply(each); }, statement);
      block.push_back(std::move(statement));
    }
  }

 private:
  void apply(tile::Allocate& allocate) { allocate.buffer = buffers_[allocate.buffer]; }

  void apply(tile::Loop& loop) {
    loop.count = (*this)(loop.count);
    append(loop.body, std::exchange(loop.body, {}));
  }

  void apply(tile::Compute& compute) {
    compute.rewrite(std::ref(*this));
    for (tile::Axis& axis : compute.axes)
      axis.range = {(*this)(axis.range.begin), (*this)(axis.range.end)};
    for (graph::Component& component : compute.reduction.components) {
      for (Expr* expr : {&component.step, &component.merge, &component.repair})
        *expr = (*this)(*expr);
    }
    for (tile::Store& store : compute.stores) store.buffer = buffers_[store.buffer];
    for (tile::Store& store : compute.carry ? compute.carry->saves : std::span<tile::Store>())
      store.buffer = buffers_[store.buffer];
    for (tile::Prefetch& prefetch : compute.prefetches) {
      prefetch.buffer = buffers_[prefetch.buffer];
      prefetch.offset = (*this)(prefetch.offset);
      prefetch.row_stride = (*this)(prefetch.row_stride);
    }
  }

  [[nodiscard]] Expr renumbered(const Expr& node) const {
    const std::vector<int>* numbers = node->op == Op::size      ? &step_.sizes
                                      : node->op == Op::require ? &step_.tensors
                                      : node->op == Op::load    ? &buffers_
                                                                : nullptr;
    if (numbers == nullptr) return {};
    return ir::make(node->op, node->type, node->operands, numbers->at(node->value));
  }

  const parts::Step& step_;
  std::vector<int> buffers_;
  ir::Rewriter rewriter_{[this](const Expr& node) { return renumbered(node); }};
};

class Linker {
 public:
  explicit Linker(const parts::Partition& partition)
      : partition_(partition),
        whole_{.program = partition.program},
        arguments_(partition.slots.size(), -1),
        is_constant_(partition.slots.size()) {
    for (int argument = 0; argument < runtime::argument_count(*whole_.program); ++argument)
      arguments_[runtime::tensor_of(*whole_.program, argument)] = argument;
  }

  void add(const parts::Step& step, const tile::Module& module) {
    for (const ir::OutputInfo& output : step.program->outputs)
      is_constant_[step.tensors[output.tensor]] = step.is_constant;
    Renumbering renumber(step, buffer_numbers(step, module));
    const std::vector<int> tensors = step.arguments();
    for (tile::Buffer buffer : module.buffers) {
      for (Expr& extent : buffer.shape) extent = renumber(extent);
      for (Expr& stride : buffer.strides) stride = renumber(stride);
      buffer.offset = renumber(buffer.offset);
      if (buffer.space == tile::Space::constant && buffer.argument >= 0)
        buffer.argument += static_cast<int>(whole_.constant_bytes.size());
      if (buffer.space == tile::Space::argument) connect(buffer, tensors[buffer.argument]);
      whole_.buffers.push_back(std::move(buffer));
    }
    for (const Expr& bytes : module.constant_bytes)
      whole_.constant_bytes.push_back(renumber(bytes));

    renumber.append(whole_.prepare, module.prepare);
    binding_.shared.include(renumber(module.binding_shared_bytes));
    binding_.local.include(renumber(module.binding_local_bytes));
    renumber.append(step.is_constant ? whole_.prepare : whole_.run, module.run);
    Workspace& workspace = step.is_constant ? binding_ : call_;
    workspace.shared.include(renumber(module.shared_bytes));
    workspace.local.include(renumber(module.local_bytes));
  }

  tile::Module finish() && {
    whole_.binding_shared_bytes = binding_.place_slots(whole_);
    whole_.binding_local_bytes = binding_.local.value();
    whole_.shared_bytes = call_.place_slots(whole_);
    whole_.local_bytes = call_.local.value();
    return std::move(whole_);
  }

 private:
  // A tensor in a slot and one that is in place in it become one buffer, since back ends take
  // Kiln's own buffers not to overlap.
  [[nodiscard]] std::vector<int> buffer_numbers(const parts::Step& step,
                                                const tile::Module& module) const {
    std::vector<int> numbers(module.buffers.size());
    std::iota(numbers.begin(), numbers.end(), static_cast<int>(whole_.buffers.size()));
    const auto number_of = [&](int argument) -> int& {
      const auto buffer = std::ranges::find_if(module.buffers, [&](const tile::Buffer& each) {
        return each.space == tile::Space::argument && each.argument == argument;
      });
      return numbers.at(buffer - module.buffers.begin());
    };
    for (int argument = step.program->input_count; const auto& output : step.program->outputs) {
      if (output.in_place >= 0 && partition_.slots[step.tensors[output.tensor]] >= 0)
        number_of(output.in_place) = number_of(argument);
      ++argument;
    }
    return numbers;
  }

  // Makes the next buffer, which is a step's argument, the whole's argument or a slot.
  void connect(tile::Buffer& buffer, int tensor) {
    buffer.argument = arguments_[tensor];
    if (buffer.argument >= 0) return;
    buffer.space = tile::Space::workspace;
    Workspace::Slot& slot =
        (is_constant_[tensor] ? binding_ : call_).slots[partition_.slots[tensor]];
    slot.bytes.include(buffer.bytes());
    slot.buffers.push_back(static_cast<int>(whole_.buffers.size()));
  }

  const parts::Partition& partition_;
  tile::Module whole_;
  /// For each tensor: its place among the whole's arguments, or -1; and whether a constant step
  /// gives it.
  std::vector<int> arguments_;
  std::vector<bool> is_constant_;
  Workspace binding_;
  Workspace call_;
};

}  // namespace

tile::Module link_modules(const parts::Partition& partition,
                          std::span<const tile::Module* const> modules) {
  return with_large_stack([&] {
    Linker linker(partition);
    for (std::size_t n = 0; n < modules.size(); ++n) linker.add(partition.steps[n], *modules[n]);
    tile::Module whole = std::move(linker).finish();
    tile::verify(whole);
    return whole;
  });
}

}  // namespace kiln::exporting
