#include "export/linking.h"

#include <kiln/buffer.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/algebra/build.h"
#include "runtime/arguments.h"
#include "runtime/sequence.h"
#include "support/stack.h"
#include "tile/greatest.h"

namespace kiln::exporting {
namespace {

using ir::Expr;
using ir::Op;
using tile::Greatest;

// A GPU's kernels take arguments to be aligned to less.
constexpr std::int64_t kSlotAlignment = 256;

Expr aligned(const Expr& bytes) { return ceil_div(bytes, kSlotAlignment) * kSlotAlignment; }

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

// The element of `values` at a position from `begin` to `end` - 1.
Expr look_up(const Array& values, const Expr& position, std::int64_t begin, std::int64_t end) {
  if (end - begin > 1) {
    const std::int64_t middle = std::midpoint(begin, end);
    return where(less(position, ir::integer(middle)), look_up(values, position, begin, middle),
                 look_up(values, position, middle, end));
  }
  if (values.type() == i64) return ir::integer(values.values<std::int64_t>()[begin]);
  return values.type() == f32 ? ir::real(values.values<float>()[begin], f32)
                              : ir::real(values.values<double>()[begin], f64);
}

// The whole's number for each of a step's.
struct Numbers {
  std::vector<int> sizes;
  std::vector<int> tensors;
  std::vector<int> buffers;
  /// The values of the step's buffers that hold its literals, which go back into the code.
  std::map<std::int64_t, const Array*> literals;
};

class Renumbering {
 public:
  explicit Renumbering(Numbers numbers) : numbers_(std::move(numbers)) {}

  Expr operator()(const Expr& expr) { return expr ? rewriter_(expr) : expr; }

  void append(tile::Block& block, tile::Block added) {
    for (tile::Statement& statement : added) {
      std::visit([&](auto& each) { apply(each); }, statement);
      block.push_back(std::move(statement));
    }
  }

 private:
  void apply(tile::Allocate& allocate) { allocate.buffer = numbers_.buffers[allocate.buffer]; }

  void apply(tile::Sort& sort) {
    for (int* buffer : {&sort.keys, &sort.results, &sort.scratch})
      *buffer = numbers_.buffers[*buffer];
    for (Expr* expr : {&sort.rows, &sort.length, &sort.count}) *expr = (*this)(*expr);
  }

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
    for (tile::Store& store : compute.stores) store.buffer = numbers_.buffers[store.buffer];
    for (tile::Store& store : compute.carry ? compute.carry->saves : std::span<tile::Store>())
      store.buffer = numbers_.buffers[store.buffer];
    for (tile::Prefetch& prefetch : compute.prefetches) {
      prefetch.buffer = numbers_.buffers[prefetch.buffer];
      prefetch.offset = (*this)(prefetch.offset);
      prefetch.row_stride = (*this)(prefetch.row_stride);
    }
  }

  [[nodiscard]] Expr renumbered(const Expr& node) const {
    if (node->op == Op::load && numbers_.literals.contains(node->value)) {
      const Array& values = *numbers_.literals.at(node->value);
      return look_up(values, node[1], 0, values.element_count());
    }
    const std::vector<int>* numbers = node->op == Op::size      ? &numbers_.sizes
                                      : node->op == Op::require ? &numbers_.tensors
                                      : node->op == Op::load    ? &numbers_.buffers
                                                                : nullptr;
    if (numbers == nullptr) return {};
    return ir::make(node->op, node->type, node->operands, numbers->at(node->value));
  }

  Numbers numbers_;
  ir::Rewriter rewriter_{[this](const Expr& node) { return renumbered(node); }};
};

class Linker {
 public:
  Linker(const std::shared_ptr<const ir::Program>& program, const parts::Partition& partition,
         std::span<const int> originals)
      : partition_(partition),
        originals_(originals),
        whole_{.program = program},
        arguments_(runtime::arguments_by_tensor(*program)),
        is_constant_(partition.slots.size()),
        has_binding_(std::ranges::any_of(program->tensors, &ir::TensorInfo::constant)) {}

  void add(const parts::Step& step, const tile::Module& module) {
    for (const ir::OutputInfo& output : step.program->outputs)
      is_constant_[step.tensors[output.tensor]] = step.is_constant;
    first_statements_.push_back(static_cast<int>(whole_.run.size()));
    Renumbering renumber(numbers_of(step, module));
    const std::vector<int> tensors = step.arguments();
    for (tile::Buffer buffer : module.buffers) {
      for (Expr& extent : buffer.shape) extent = renumber(extent);
      for (Expr& stride : buffer.strides) stride = renumber(stride);
      buffer.offset = renumber(buffer.offset);
      if (buffer.space == tile::Space::constant && buffer.argument >= 0) add_constant(buffer);
      if (buffer.space == tile::Space::argument) add_argument(buffer, tensors[buffer.argument]);
      whole_.buffers.push_back(std::move(buffer));
    }
    for (const Expr& bytes : has_binding_ ? module.constant_bytes : std::span<const Expr>())
      whole_.constant_bytes.push_back(renumber(bytes));

    const auto append = [&](bool when_binding, const tile::Block& block, const Expr& shared_bytes,
                            const Expr& local_bytes) {
      renumber.append(when_binding ? whole_.prepare : whole_.run, block);
      Workspace& workspace = when_binding ? binding_ : call_;
      workspace.shared.include(renumber(shared_bytes));
      workspace.local.include(renumber(local_bytes));
    };
    append(has_binding_, module.prepare, module.binding_shared_bytes, module.binding_local_bytes);
    append(step.is_constant, module.run, module.shared_bytes, module.local_bytes);
  }

  tile::Module finish() && {
    add_repeats();
    whole_.binding_shared_bytes = binding_.place_slots(whole_);
    whole_.binding_local_bytes = binding_.local.value();
    whole_.shared_bytes = call_.place_slots(whole_);
    whole_.local_bytes = call_.local.value();
    return std::move(whole_);
  }

 private:
  // A GPU's code tells that an output is in place by the buffer of its input, so there must be one.
  void add_repeats() {
    if (partition_.repeats.empty()) return;
    first_statements_.push_back(static_cast<int>(whole_.run.size()));
    whole_.repeats = ir::renumbered(
        partition_.repeats, [&](int step) { return first_statements_[step]; },
        [&](int tensor) { return add_buffer(tensor); });
    for (const ir::OutputInfo& output : whole_.program->outputs) {
      if (output.in_place >= 0) add_buffer(output.in_place);
    }
  }

  int add_buffer(int tensor) {
    const ir::TensorInfo& info = partition_.program->tensors[tensor];
    tile::Buffer buffer{info.name, info.type, tile::Space::argument};
    Expr stride = ir::integer(1);
    for (const Expr& extent : std::views::reverse(info.shape)) {
      buffer.shape.insert(buffer.shape.begin(), max(extent, ir::integer(0)));
      buffer.strides.insert(buffer.strides.begin(), stride);
      stride = stride * buffer.shape.front();
    }
    add_argument(buffer, tensor);
    whole_.buffers.push_back(std::move(buffer));
    return static_cast<int>(whole_.buffers.size()) - 1;
  }

  // The program's number for one of the partition's tensors, or -1 for one that holds literals.
  [[nodiscard]] int own_number(int tensor) const {
    const int given = whole_.program->input_count;
    const int all = partition_.program->input_count;
    return tensor < given ? tensor : tensor < all ? -1 : tensor - all + given;
  }

  [[nodiscard]] Numbers numbers_of(const parts::Step& step, const tile::Module& module) const {
    Numbers numbers{.sizes = step.sizes, .buffers = buffer_numbers(step, module)};
    // A copy that was added last has no original, and no position outside it is ever read.
    for (const int tensor : step.tensors)
      numbers.tensors.push_back(tensor < std::ssize(originals_) ? originals_[tensor]
                                                                : own_number(tensor));
    const std::vector<int> tensors = step.arguments();
    for (int number = 0; const tile::Buffer& buffer : module.buffers) {
      if (buffer.space == tile::Space::argument && own_number(tensors[buffer.argument]) < 0)
        numbers.literals[number] =
            partition_.program->tensors[tensors[buffer.argument]].values.get();
      ++number;
    }
    return numbers;
  }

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

  // These three are about the next buffer.
  void put_in_slot(tile::Buffer& buffer, Workspace::Slot& slot) const {
    buffer.space = tile::Space::workspace;
    buffer.argument = -1;
    slot.bytes.include(buffer.bytes());
    slot.buffers.push_back(static_cast<int>(whole_.buffers.size()));
  }

  // A step may have constants, for its literals, though the program has no binding. Each call then
  // prepares them, in slots of their own.
  void add_constant(tile::Buffer& buffer) {
    if (has_binding_) {
      buffer.argument += static_cast<int>(whole_.constant_bytes.size());
    } else {
      put_in_slot(buffer, call_.slots[-2 - buffer.argument]);
    }
  }

  void add_argument(tile::Buffer& buffer, int tensor) {
    const int owner = partition_.owners[tensor];
    buffer.argument = own_number(owner) < 0 ? -1 : arguments_[own_number(owner)];
    if (buffer.argument >= 0) return;
    if (own_number(owner) >= 0 && partition_.slots[owner] < 0) {
      const int next = runtime::argument_count(*whole_.program) + static_cast<int>(moved_.size());
      buffer.argument = moved_.try_emplace(owner, next).first->second;
    } else {
      put_in_slot(buffer, (is_constant_[tensor] ? binding_ : call_).slots[partition_.slots[owner]]);
    }
  }

  const parts::Partition& partition_;
  std::span<const int> originals_;
  tile::Module whole_;
  /// Where each step's statements start.
  std::vector<int> first_statements_;
  /// The number among the arguments of each tensor that a loop moves.
  std::map<int, int> moved_;
  std::vector<int> arguments_;
  /// For each of the partition's tensors: whether a constant step gives it.
  std::vector<bool> is_constant_;
  bool has_binding_;
  Workspace binding_;
  Workspace call_;
};

}  // namespace

tile::Module link_modules(const std::shared_ptr<const ir::Program>& program,
                          const parts::Partition& partition,
                          std::span<const tile::Module* const> modules,
                          std::span<const int> originals) {
  return with_large_stack([&] {
    Linker linker(program, partition, originals);
    for (std::size_t n = 0; n < modules.size(); ++n) linker.add(partition.steps[n], *modules[n]);
    tile::Module whole = std::move(linker).finish();
    tile::verify(whole);
    return whole;
  });
}

}  // namespace kiln::exporting
