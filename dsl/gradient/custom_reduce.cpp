// A custom reduction is the recurrence h(t) = f(h(t - 1), e(t)). The gradient of its state obeys
// l(t) = g(t) + J(t + 1)' l(t + 1), where J is the Jacobian of f in the earlier state. Those are
// affine maps, whose composition is associative whether or not f is, so l is a scan in the other
// direction. Its combiner is a polynomial, which needs no mark.

#include "dsl/gradient/custom_reduce.h"

#include "dsl/gradient/rules.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

using ir::ScanKind;

// The gradient's own state has n (n + 1) components, and its combiner n^2 (n + 1) products.
constexpr std::size_t kWidestState = 6;

Expr tuple(Exprs parts) {
  const DType type = parts.front()->type;
  return ir::make(Op::tuple, type, std::move(parts));
}

class CustomReduceRule {
 public:
  CustomReduceRule(Graph& graph, int number, const Stage& like)
      : graph_(graph),
        stage_(graph.stages[number]),
        like_(like),
        reduction_(stage_.value[0]),
        is_scan_(ir::scan_kind(reduction_->value) != ScanKind::none),
        is_forward_(ir::scan_kind(reduction_->value) != ScanKind::backward),
        axis_(stage_.bound[0]),
        scope_(stage_.scope()) {
    for (int n = 0; n < std::ssize(reduction_[1]->operands); ++n) {
      if (is_float(reduction_[1][n]->type)) floats_.push_back(n);
      if (reduction_[1][n]->type == f64) type_ = f64;
    }
    if (stage_.bound.size() > 1) refuse("it runs over several indices. Nest one for each");
    if (floats_.size() > kWidestState) {
      refuse(fmt::format("its state has {} floats, and the limit is {}", floats_.size(),
                         kWidestState));
    }
    unroll_one_step();
  }

  std::vector<Seed> run(const Expr& gradient) {
    const Exprs state = state_gradients(gradient);
    std::vector<Seed> seeds;
    for (const int k : floats_) {
      const auto reaching = [&](const Expr& leaf) {
        Masked sum;
        for (std::size_t n = 0; n < floats_.size(); ++n) {
          sum = sum + partial(steps_[floats_[n]], leaf, state[n]);
        }
        return sum;
      };
      if (const Masked own = reaching(elements_[k]))
        seeds.push_back({scope_, reduction_[1][k], own});
      if (Masked own = reaching(before_[k])) {
        own.mask.insert(own.mask.begin(), is_end(!is_forward_));
        seeds.push_back({scope_, reduction_[2][k], own});
      }
    }
    if (!is_scan_) {
      const Expr is_empty = apply(Op::less_equal, graph_.extent(axis_), ir::integer(0));
      seeds.push_back({stage_.indices, reduction_[2][stage_.value->value], {{is_empty}, gradient}});
    }
    return seeds;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    fail(ErrorCode::program, "{}: cannot differentiate the {} in {}: {}", stage_.place,
         ast::spelling(ir::scan_kind(reduction_->value)), stage_.name, reason);
  }

  // Whether the axis is at its highest position, or at its lowest.
  [[nodiscard]] Expr is_end(bool highest) const {
    const Expr at = ir::index(axis_);
    return highest ? apply(Op::less_equal, graph_.extent(axis_), at + ir::integer(1))
                   : apply(Op::less_equal, at, ir::integer(0));
  }

  // `value` at the next position or at the one before, and `otherwise` where there is none.
  [[nodiscard]] Expr neighbour(bool later, const Expr& value, const Expr& otherwise) const {
    const bool higher = later == is_forward_;
    const Expr there = apply(higher ? Op::add : Op::sub, ir::index(axis_), ir::integer(1));
    return where(is_end(higher), otherwise, substitute(value, {{axis_, there}}));
  }

  Expr scan(bool forward, bool is_marked, const Exprs& parts, int component) {
    const ScanKind kind = forward ? ScanKind::forward : ScanKind::backward;
    const Expr reduction = ir::make(Op::custom_reduce, parts[1]->type, parts,
                                    ir::custom_reduce_value(kind, is_marked));
    const DType type = parts[1][component]->type;
    return graph_.add({.kind = Kind::custom_reduce,
                       .type = type,
                       .name = like_.name,
                       .place = like_.place,
                       .indices = scope_,
                       .bound = {axis_},
                       .value = ir::make(Op::component, type, {reduction}, component)});
  }

  // The combiner, applied to stages that hold its parameters at each position.
  void unroll_one_step() {
    const auto parameter = [&](const Expr& value) {
      const Expr read = graph_.add_map(like_, scope_, value);
      graph_.stages.back().varies = is_float(value->type);
      return read;
    };
    const auto width = static_cast<int>(reduction_[1]->operands.size());
    for (int n = 0; n < width; ++n) {
      const Expr state =
          scan(is_forward_, ir::is_marked_associative(reduction_->value), reduction_->operands, n);
      before_.push_back(parameter(neighbour(false, state, reduction_[2][n])));
      elements_.push_back(parameter(reduction_[1][n]));
    }
    for (const Expr& combined : reduction_[3]->operands) {
      steps_.push_back(rewrite(combined, [&](const Expr& node) {
        if (node->op != Op::state) return Expr();
        return node->value < width ? before_[node->value] : elements_[node->value - width];
      }));
    }
  }

  [[nodiscard]] Masked partial(const Expr& root, const Expr& leaf, const Expr& seed) const {
    for (const auto& [read, share] : pull_back(graph_, root, root, {{}, cast(root->type, seed)})) {
      if (read == leaf) return share;
    }
    return {};
  }

  // l(t), one read for each float of the state. The scan's own state is the vector, then the rows
  // of the matrix.
  Exprs state_gradients(const Expr& gradient) {
    const auto count = static_cast<int>(floats_.size());
    const Expr zero = constant(0, type_);
    Exprs elements;
    for (const int k : floats_) {
      const Masked own{is_scan_ ? Mask() : Mask{is_end(true)}, cast(type_, gradient)};
      elements.push_back(k == stage_.value->value ? own.plain() : zero);
    }
    for (const int row : floats_) {
      for (const int column : floats_) {
        const Masked slope = partial(steps_[column], before_[row], constant(1, type_));
        elements.push_back(slope ? neighbour(true, cast(type_, slope.plain()), zero) : zero);
      }
    }

    // Products with an entry that is 0 in every composition are left out, or 0 would meet inf.
    const auto entry = [&](int row, int column) { return count + row * count + column; };
    std::vector<bool> filled;
    for (const Expr& element : elements) filled.push_back(element != zero);
    for (int via = 0; via < count; ++via) {
      for (int row = 0; row < count; ++row) {
        for (int column = 0; column < count; ++column) {
          if (filled[entry(row, via)] && filled[entry(via, column)])
            filled[entry(row, column)] = true;
        }
      }
    }
    const auto width = static_cast<int>(elements.size());
    const auto earlier = [&](int n) { return ir::make(Op::state, type_, {}, n); };
    const auto later = [&](int n) { return ir::make(Op::state, type_, {}, width + n); };
    Exprs combined(elements.size());
    Exprs initial(elements.size(), zero);
    for (int row = 0; row < count; ++row) {
      combined[row] = later(row);
      for (int via = 0; via < count; ++via) {
        if (!filled[entry(row, via)]) continue;
        combined[row] = combined[row] + later(entry(row, via)) * earlier(via);
        for (int column = 0; column < count; ++column) {
          if (!filled[entry(via, column)]) continue;
          Expr& sum = combined[entry(row, column)];
          const Expr term = later(entry(row, via)) * earlier(entry(via, column));
          sum = sum ? sum + term : term;
        }
      }
    }
    for (Expr& value : combined) value = value ? value : zero;

    const Exprs parts = {reduction_[0], tuple(elements), tuple(initial), tuple(combined)};
    Exprs state;
    for (int n = 0; n < count; ++n) state.push_back(scan(!is_forward_, false, parts, n));
    return state;
  }

  Graph& graph_;
  const Stage& stage_;
  const Stage& like_;
  Expr reduction_;
  bool is_scan_;
  bool is_forward_;
  int axis_;
  Numbers scope_;
  /// The components of the state that are floats, and the widest of their types.
  Numbers floats_;
  DType type_ = f32;
  /// For each component: the state before a position, the element there, and the state after it.
  Exprs before_;
  Exprs elements_;
  Exprs steps_;
};

}  // namespace

std::vector<Seed> seeds_inside_custom_reduce(Graph& graph, int stage, const Expr& gradient,
                                             const Stage& like) {
  return CustomReduceRule(graph, stage, like).run(gradient);
}

}  // namespace kiln::gradient
