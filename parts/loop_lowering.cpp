#include "parts/loop_lowering.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/algebra/build.h"
#include "ir/loops.h"
#include "parts/dataflow.h"
#include "parts/pointwise_loops.h"
#include "parts/time_blocks.h"
#include "parts/verbatim.h"
#include "support/stack.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// A tensor of the new program for each that a loop carries.
using State = std::vector<int>;

class Lowering {
 public:
  Lowering(const ir::Program& program, std::span<const std::int64_t> blocks,
           std::span<const std::optional<std::int64_t>> fixed, const std::vector<bool>& strided)
      : old_(program),
        blocks_(blocks),
        fixed_(fixed),
        new_{program.sizes, program.indices, {}, program.input_count, {}, program.facts},
        renamed_(program.tensors.size(), -1),
        steps_(program.indices.size()),
        is_strided_(program.tensors.size()) {
    for (int argument = 0; argument < std::ssize(strided); ++argument) {
      const int output = argument - program.input_count;
      is_strided_[output < 0 ? argument : program.outputs[output].tensor] = strided[argument];
    }
  }

  LoweredLoops run() && {
    add_tensors(0, static_cast<int>(old_.tensors.size()), "");
    for (const auto& [tensor, in_place] : old_.outputs)
      new_.outputs.push_back({renamed_[tensor], in_place});
    return {std::make_shared<const ir::Program>(std::move(new_)), std::move(originals_),
            is_pruned_};
  }

 private:
  struct Stepped {
    State nexts;
    int until = -1;
  };
  using Body = std::function<Stepped(const State& currents, const Expr& counter)>;

  int add(ir::TensorInfo info, int original) {
    info.loop = loop_;
    new_.tensors.push_back(std::move(info));
    originals_.push_back(original);
    return static_cast<int>(new_.tensors.size()) - 1;
  }

  int add_copy(int tensor, std::string_view suffix) {
    return add(copy_of(new_, tensor, suffix), originals_[tensor]);
  }

  // Only one value of a tensor has its name, and so can be scheduled by it.
  [[nodiscard]] ir::TensorInfo like(int original, const std::string& suffix) const {
    ir::TensorInfo info = old_.tensors[original];
    info.name += suffix;
    if (!suffix.empty()) info.identity = 0;
    return info;
  }

  // A position such as `t / 2` was not checked before the call, and must not look as if it had been
  // now that `t` is a size.
  static void keep_checks(std::span<const Expr> before, std::vector<Expr>& position) {
    for (std::size_t n = 0; n < before.size(); ++n) {
      if (!is_linear(before[n]) && is_linear(position[n]))
        position[n] = ir::make(Op::where, i64, {ir::truth(true), position[n], position[n]});
    }
  }

  [[nodiscard]] Expr translated(const Expr& expr) const {
    return Verbatim([&](const Expr& node, std::vector<Expr> operands) {
      if (node->op == Op::index && steps_[node->value]) return steps_[node->value];
      if (node->op != Op::read)
        return ir::make(node->op, node->type, std::move(operands), node->value);
      keep_checks(node->operands, operands);
      return ir::make(Op::read, node->type, std::move(operands), renamed_[node->value]);
    })(expr);
  }

  void add_tensors(int first, int end, const std::string& suffix) {
    for (int tensor = first; tensor < end; ++tensor) {
      ir::TensorInfo info = like(tensor, suffix);
      if (info.kind == ir::TensorKind::carried) {
        add_loop(info.loop);
        tensor = old_.loops[info.loop].carried.back().last;
        continue;
      }
      if (info.value) info.value = translated(info.value);
      for (Expr& coordinate : info.position) coordinate = translated(coordinate);
      keep_checks(old_.tensors[tensor].position, info.position);
      if (info.base >= 0) info.base = renamed_[info.base];
      renamed_[tensor] = add(std::move(info), tensor);
    }
  }

  [[nodiscard]] std::optional<std::int64_t> if_fixed(const Expr& count) const {
    return as_integer(ir::replacing(Op::size, [&](const Expr& size) {
      return fixed_[size->value] ? ir::integer(*fixed_[size->value]) : Expr();
    })(count));
  }

  bool may_have_steps(const Expr& count) {
    const bool is_empty = if_fixed(count) == 0;
    is_pruned_ |= is_empty;
    return !is_empty;
  }

  void add_loop(int number) {
    const ir::LoopInfo& loop = old_.loops[number];
    const std::int64_t block = blocks_[number];
    State state;
    for (const ir::CarriedInfo& carried : loop.carried) {
      // A GPU may be given a scalar by value, and a bound kernel has only packed constants.
      const ir::TensorInfo& info = old_.tensors[carried.initial];
      const bool is_elsewhere = is_strided_[carried.initial] || info.constant ||
                                (info.kind == ir::TensorKind::input && info.shape.empty());
      const int initial = renamed_[carried.initial];
      state.push_back(is_elsewhere ? add_copy(initial, ".first") : initial);
    }
    const Expr count = max(old_.indices[loop.index].extent, ir::integer(0));
    if (const auto pointwise = block != 1 ? as_pointwise(old_, loop) : std::nullopt) {
      state = in_registers(loop, *pointwise, std::move(state), count, block);
    } else {
      const bool has_blocks = block > 1 && may_have_steps(count / block);
      if (has_blocks) state = unrolled(loop, state, ir::integer(0), count / block, block, "");
      if (!has_blocks) {
        state = unrolled(loop, state, ir::integer(0), count, 1, "");
      } else if (may_have_steps(count % block)) {
        state = unrolled(loop, state, count / block * block, count % block, 1, ".rest");
      }
    }
    for (std::size_t n = 0; const ir::CarriedInfo& carried : loop.carried) {
      ir::TensorInfo& info = new_.tensors[renamed_[carried.last] = state[n++]];
      info.name = old_.tensors[carried.last].name;
      info.identity = old_.tensors[carried.last].identity;
    }
    steps_[loop.index] = {};
  }

  // What stands for carried tensor `n`, which is past the loop's own for the flag of an `until`.
  [[nodiscard]] std::pair<ir::TensorInfo, int> info_of(const ir::LoopInfo& loop, std::size_t n,
                                                       int ir::CarriedInfo::* role,
                                                       const std::string& suffix) const {
    const int original = loop.carried[n < loop.carried.size() ? n : 0].*role;
    ir::TensorInfo info = like(original, n < loop.carried.size() ? suffix : suffix + ".ended");
    if (n >= loop.carried.size()) info.type = boolean;
    return {std::move(info), original};
  }

  State repeat(const ir::LoopInfo& loop, const State& initials, const Expr& count,
               const std::string& suffix, const Body& body) {
    const auto number = static_cast<int>(new_.loops.size());
    const std::string& name = old_.indices[loop.index].name;
    const Expr counter = ir::size(static_cast<int>(new_.sizes.size()));
    new_.sizes.push_back({.name = fmt::format("{}.{}", name, number), .is_counter = true});
    new_.loops.push_back(
        {.index = static_cast<int>(new_.indices.size()), .parent = loop_, .place = loop.place});
    new_.indices.push_back({name, count});

    const int outer = std::exchange(loop_, number);
    State currents;
    for (std::size_t n = 0; n < initials.size(); ++n) {
      auto [info, original] = info_of(loop, n, &ir::CarriedInfo::current, suffix);
      currents.push_back(add(std::move(info), original));
    }
    auto [nexts, until] = body(currents, counter);
    const auto is_computed_here = [&](int tensor) {
      return new_.tensors[tensor].loop == number &&
             new_.tensors[tensor].kind != ir::TensorKind::carried;
    };
    for (auto next = nexts.begin(); next != nexts.end(); ++next) {
      if (!is_computed_here(*next) || std::find(nexts.begin(), next, *next) != next)
        *next = add_copy(*next, ".next");
    }
    new_.loops[number].until =
        until < 0 || is_computed_here(until) ? until : add_copy(until, ".until");
    loop_ = outer;

    State lasts;
    for (std::size_t n = 0; n < initials.size(); ++n) {
      auto [info, original] = info_of(loop, n, &ir::CarriedInfo::last, suffix + ".so_far");
      lasts.push_back(add(std::move(info), original));
      new_.loops[number].carried.push_back({currents[n], initials[n], nexts[n], lasts[n]});
    }
    return lasts;
  }

  // `count` blocks, of which the first starts at step `first`.
  State unrolled(const ir::LoopInfo& loop, const State& initials, const Expr& first,
                 const Expr& count, std::int64_t block, const std::string& suffix) {
    return repeat(loop, initials, count, suffix, [&](State state, const Expr& counter) {
      const auto start = static_cast<int>(new_.tensors.size());
      for (std::int64_t step = 0; step < block; ++step) {
        steps_[loop.index] = first + counter * block + step;
        for (std::size_t n = 0; n < state.size(); ++n) renamed_[loop.carried[n].current] = state[n];
        add_tensors(loop.carried.back().current + 1, end_of_body(loop),
                    step + 1 < block ? fmt::format(".step{}", step + 1) : suffix);
        for (std::size_t n = 0; n < state.size(); ++n) state[n] = renamed_[loop.carried[n].next];
      }
      if (block > 1 && stencil_radius(old_, loop) > 0) store_together(state, start);
      return Stepped{state, loop.until < 0 ? -1 : renamed_[loop.until]};
    });
  }

  // A tensor that must be stored cannot be fused into a reader whose blocks overlap. A copy of it
  // can be stored, by the loops that store the last of the others.
  void store_together(State& nexts, int start) {
    std::vector<bool> is_read(new_.tensors.size());
    for (int tensor = start; tensor < std::ssize(is_read); ++tensor) {
      for (const int source : definition_of(new_, tensor).sources) is_read[source] = true;
    }
    for (int& next : nexts) {
      if (is_read[next]) next = add_copy(next, ".next");
    }
  }

  // The steps that fill no block come first, so that a short loop is fused with its initial values.
  State in_registers(const ir::LoopInfo& loop, const PointwiseLoop& pointwise, State state,
                     const Expr& count, std::int64_t block) {
    if (pointwise.nexts.size() > state.size()) {
      state.push_back(add_map(info_of(loop, state.size(), &ir::CarriedInfo::current, ".first"),
                              pointwise, ir::truth(false)));
    }
    if (block == 0 || !may_have_steps(max(count - 1, ir::integer(0)) / block))
      return reduced(loop, pointwise, state, ir::integer(0), count, "");
    const Expr rest = count % block;
    if (may_have_steps(rest))
      state = reduced(loop, pointwise, state, ir::integer(0), rest, ".rest");
    return repeat(loop, state, count / block, "", [&](const State& currents, const Expr& counter) {
      const State nexts =
          reduced(loop, pointwise, currents, rest + counter * block, ir::integer(block), ".block");
      return Stepped{nexts, pointwise.has_ended ? add_ending(loop, pointwise, nexts) : -1};
    });
  }

  int add_map(std::pair<ir::TensorInfo, int> tensor, const PointwiseLoop& pointwise, Expr value) {
    tensor.first.kind = ir::TensorKind::map;
    tensor.first.indices = pointwise.indices;
    tensor.first.value = std::move(value);
    return add(std::move(tensor.first), tensor.second);
  }

  [[nodiscard]] std::vector<Expr> elements_of(const State& state,
                                              const PointwiseLoop& pointwise) const {
    std::vector<Expr> point;
    for (const int index : pointwise.indices) point.push_back(ir::index(index));
    std::vector<Expr> elements;
    for (const int tensor : state)
      elements.push_back(ir::make(Op::read, new_.tensors[tensor].type, point, tensor));
    return elements;
  }

  State reduced(const ir::LoopInfo& loop, const PointwiseLoop& pointwise, const State& initials,
                const Expr& first, const Expr& count, const std::string& suffix) {
    const auto index = static_cast<int>(new_.indices.size());
    new_.indices.push_back({old_.indices[loop.index].name, count});
    steps_[loop.index] = first + ir::index(index);
    State lasts;
    for (const Expr& value : as_reduction(pointwise, index, elements_of(initials, pointwise),
                                          [&](const Expr& part) { return translated(part); })) {
      lasts.push_back(
          add_map(info_of(loop, lasts.size(), &ir::CarriedInfo::last, suffix), pointwise, value));
    }
    return lasts;
  }

  int add_ending(const ir::LoopInfo& loop, const PointwiseLoop& pointwise, const State& state) {
    if (pointwise.indices.empty()) return state.back();
    const std::vector<Expr> elements = elements_of(state, pointwise);
    std::vector<Expr> all = {Verbatim([&](const Expr& node, std::vector<Expr> operands) {
      return node->op == Op::state
                 ? elements[node->value]
                 : ir::make(node->op, node->type, std::move(operands), node->value);
    })(translated(pointwise.has_ended))};
    for (const int index : pointwise.indices) all.push_back(ir::index(index));
    ir::TensorInfo info = like(loop.until, ".block");
    info.value =
        ir::make(Op::reduce, boolean, std::move(all), static_cast<int>(ir::ReductionKind::all));
    return add(std::move(info), loop.until);
  }

  const ir::Program& old_;
  std::span<const std::int64_t> blocks_;
  std::span<const std::optional<std::int64_t>> fixed_;
  ir::Program new_;
  std::vector<int> originals_;
  bool is_pruned_ = false;

  /// For each of the old tensors, its latest value; and for the index of each loop that is open,
  /// the number of its step.
  std::vector<int> renamed_;
  std::vector<Expr> steps_;
  std::vector<bool> is_strided_;
  /// The new loop that tensors are being added to.
  int loop_ = -1;
};

}  // namespace

ir::TensorInfo copy_of(ir::Program& program, int tensor, std::string_view suffix) {
  const ir::TensorInfo& source = program.tensors[tensor];
  ir::TensorInfo copy{.name = source.name + std::string(suffix),
                      .kind = ir::TensorKind::map,
                      .type = source.type,
                      .shape = source.shape,
                      .place = source.place};
  std::vector<Expr> point;
  for (const Expr& extent : source.shape) {
    copy.indices.push_back(static_cast<int>(program.indices.size()));
    program.indices.push_back({fmt::format("d{}", point.size()), extent});
    point.push_back(ir::index(copy.indices.back()));
  }
  copy.value = ir::make(Op::read, source.type, std::move(point), tensor);
  return copy;
}

LoweredLoops lower_loops(const ir::Program& program, std::span<const std::int64_t> blocks,
                         std::span<const std::optional<std::int64_t>> fixed,
                         const std::vector<bool>& strided) {
  return with_large_stack([&] { return Lowering(program, blocks, fixed, strided).run(); });
}

}  // namespace kiln::parts
