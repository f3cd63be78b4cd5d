#include "ir/accesses.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "ir/address_numbers.h"
#include "ir/bottom_up.h"
#include "ir/loops.h"
#include "ir/polynomial.h"
#include "ir/size_facts.h"
#include "support/fail.h"

namespace kiln::ir {
namespace {

// An access is executed only if the indices around it have positive extents. A count stands for
// such a condition, which holds where the count is positive. So "and" is the least of two counts,
// and "or" the greatest.
constexpr Formula kAlways = {.value = 1};
constexpr Formula kNever = {.value = 0};

Formula both(Formulas& formulas, Formula a, Formula b) {
  if (b.is_constant()) std::swap(a, b);
  if (a.is_constant()) return a.value > 0 ? b : kNever;
  return formulas.apply(KILN_MIN, a, b);
}

Formula either(Formulas& formulas, Formula a, Formula b) {
  if (b.is_constant()) std::swap(a, b);
  if (a.is_constant()) return a.value > 0 ? kAlways : b;
  return formulas.apply(KILN_MAX, a, b);
}

// Finds the coordinates that are checked before a call, but for an index that spans its dimension.
// `extent_of(index)` gives a count that is positive unless the index is empty.
template <typename ExtentOf>
class AccessFinder {
 public:
  AccessFinder(const Program& program, Formulas& formulas, ExtentOf extent_of)
      : program_(program), formulas_(formulas), extent_of_(std::move(extent_of)) {}

  // Calls visit(site, position, executed) for each.
  template <typename Visit>
  void for_each(const Visit& visit) {
    for (const TensorInfo& stage : program_.tensors) {
      if (!has_definition(stage)) continue;
      if (stage.kind == TensorKind::scatter)
        visit_access({&stage, &program_.tensors[stage.base], true}, stage.position, kAlways, visit);
      for (const Expr& coordinate : stage.position) push(coordinate, kAlways);
      push(stage.value, kAlways);
      while (!pending_.empty()) {
        const auto [node, executed] = pop();
        if (node->op == Op::read)
          visit_access({&stage, &program_.tensors[node->value]}, node->operands, executed, visit);
        push_operands(*node, executed);
      }
    }
  }

 private:
  struct Pending {
    const Node* node;
    // Within its stage: the stage's own indices are not counted.
    Formula executed;

    bool operator<(const Pending& other) const {
      return std::tie(node->height, node->hash) < std::tie(other.node->height, other.node->hash);
    }
  };

  void push(const Expr& expr, Formula executed) {
    if (!contains(expr, Op::read)) return;
    pending_.push_back({expr.get(), executed});
    std::push_heap(pending_.begin(), pending_.end());
  }

  // The tallest node comes first. So every path to a shared node has reached it when it is taken,
  // and it is taken once.
  Pending pop() {
    Pending tallest = {pending_.front().node, kNever};
    while (!pending_.empty() && pending_.front().node == tallest.node) {
      tallest.executed = either(formulas_, tallest.executed, pending_.front().executed);
      std::pop_heap(pending_.begin(), pending_.end());
      pending_.pop_back();
    }
    return tallest;
  }

  void push_operands(const Node& node, Formula executed) {
    const std::span<const Expr> operands = node.operands;
    if (node.op == Op::reduce) {
      push(operands[0], within(operands.subspan(1), executed));
    } else if (node.op == Op::custom_reduce) {
      // Its elements are inside its indices, and its initial values are not.
      push(operands[1], within(operands[0]->operands, executed));
      push(operands[2], executed);
    } else {
      for (std::size_t n = 0; n < operands.size(); ++n) {
        if (!is_guarded_operand(node.op, n)) push(operands[n], executed);
      }
    }
  }

  Formula within(std::span<const Expr> indices, Formula executed) {
    for (const Expr& index : indices)
      executed = both(formulas_, executed, extent_of_(index->value));
    return executed;
  }

  template <typename Visit>
  void visit_access(AccessSite site, std::span<const Expr> position, Formula executed,
                    const Visit& visit) {
    for (site.dimension = 0; site.dimension < position.size(); ++site.dimension) {
      const Expr& coordinate = position[site.dimension];
      const bool spans_dimension =
          coordinate->op == Op::index &&
          program_.indices[coordinate->value].extent == site.tensor->shape[site.dimension];
      if (spans_dimension || !is_checked_before_call(coordinate, false)) continue;
      Formula in_stage = kAlways;
      for (const int index : site.stage->indices)
        in_stage = both(formulas_, in_stage, extent_of_(index));
      for (int loop = site.stage->loop; loop >= 0; loop = program_.loops[loop].parent)
        in_stage = both(formulas_, in_stage, extent_of_(program_.loops[loop].index));
      const Formula count = both(formulas_, in_stage, executed);
      if (!count.is_constant() || count.value > 0) visit(site, coordinate, count);
    }
  }

  const Program& program_;
  Formulas& formulas_;
  ExtentOf extent_of_;
  std::vector<Pending> pending_;
};

// offset + the sum of slope * index. Its arithmetic wraps around, as the position's own does.
struct LinearForm {
  struct Term {
    std::int64_t index;
    Formula slope;
  };

  Formula offset = {};
  std::vector<Term> terms = {};
};

LinearForm combine(Formulas& formulas, Op op, LinearForm a, const LinearForm& b) {
  const auto apply = [&, operation = operation_of(op)](Formula x, Formula y) {
    return formulas.apply(operation, x, y, Overflow::wrap);
  };
  if (op == Op::mul) {
    // Only one side has terms.
    const Formula factor = a.terms.empty() ? a.offset : b.offset;
    if (a.terms.empty()) a.terms = b.terms;
    for (LinearForm::Term& term : a.terms) term.slope = apply(term.slope, factor);
  } else {
    for (const auto& [index, slope] : b.terms) {
      auto term = std::ranges::find(a.terms, index, &LinearForm::Term::index);
      if (term == a.terms.end()) term = a.terms.insert(term, {index, Formula::of(0)});
      term->slope = apply(term->slope, slope);
    }
  }
  a.offset = apply(a.offset, b.offset);
  return a;
}

LinearForm linear_form(Formulas& formulas, const Expr& position) {
  const auto of_leaf = [&](const Expr& leaf) {
    if (leaf->op == Op::index) return LinearForm{.terms = {{leaf->value, Formula::of(1)}}};
    return LinearForm{.offset = formulas.of(leaf)};
  };
  return bottom_up(position, of_leaf, [&](const Expr& node, const auto& a, const auto& b) {
    return combine(formulas, node->op, a, b);
  });
}

// The lowest and the highest value of a linear position, if none of its indices is empty.
std::pair<Formula, Formula> range_of(const Program& program, Formulas& formulas,
                                     const Expr& position) {
  const LinearForm form = linear_form(formulas, position);
  Formula lowest = form.offset;
  Formula highest = form.offset;
  for (const LinearForm::Term& term : form.terms) {
    const Formula extent = formulas.of(program.indices[term.index].extent);
    const Formula last = formulas.apply(KILN_SUB, extent, Formula::of(1));
    const auto extend = [&](Formula end, KilnOperation direction) {
      const Formula slope = formulas.apply(direction, term.slope, Formula::of(0));
      return formulas.apply(KILN_ADD, end, formulas.apply(KILN_SCALE, slope, last));
    };
    lowest = extend(lowest, KILN_MIN);
    highest = extend(highest, KILN_MAX);
  }
  return {lowest, highest};
}

[[noreturn]] void refuse_access(const AccessSite& site, const std::string& detail) {
  const std::string& place = site.stage->place;
  fail(ErrorCode::out_of_bounds, "{}{}{}, {}{}", place, place.empty() ? "" : ": ", to_text(site),
       detail, site.is_write ? "" : ". Guard the read with where, or clamp the position");
}

}  // namespace

bool is_linear(const Expr& position) {
  if (position->op == Op::index || is_size_arithmetic(position)) return true;
  if (!is_index_arithmetic(position)) return false;
  const auto of_leaf = [](const Expr& /*leaf*/) { return true; };
  return bottom_up(position, of_leaf, [](const Expr& node, bool a, bool b) {
    const Op op = node->op;
    return a && b &&
           (op == Op::add || op == Op::sub || op == Op::neg || is_size_arithmetic(node) ||
            (op == Op::mul && std::ranges::any_of(node->operands, is_size_arithmetic)));
  });
}

std::string to_text(const AccessSite& site) {
  return fmt::format("{} {} outside {}: in dimension {}", site.stage->name,
                     site.is_write ? "writes" : "reads", site.tensor->name, site.dimension);
}

Preconditions::Preconditions(const Program& program, Formulas formulas)
    : program_(&program), formulas_(std::move(formulas)) {
  add_facts();
  add_limits();
  add_accesses();
}

void Preconditions::add_facts() {
  for (const auto& [condition, place] : program_->facts) {
    const Op op = condition->op;
    KilnFact fact = {op == Op::less         ? KILN_LESS
                     : op == Op::less_equal ? KILN_LESS_EQUAL
                     : op == Op::equal      ? KILN_EQUAL
                                            : KILN_NOT_EQUAL,
                     formulas_.step(condition[0]), formulas_.step(condition[1]), 0};
    for (const std::size_t size : sizes_in(condition))
      fact.sizes |= kiln_size_bit(static_cast<std::int64_t>(size));
    facts_.push_back(fact);
  }
}

void Preconditions::add_limits() {
  AddressNumbers extents;
  std::unordered_set<std::int64_t> steps;
  const auto add = [&](const Expr& written, LimitSite site) {
    // A size is checked by itself.
    if (written->op == Op::size || !extents.add(written.get())) return;
    const Formula extent = formulas_.of(written);
    if (extent.is_constant() && kiln_check_extent(extent.value) == KILN_SIZES_FIT) return;
    const std::int64_t step = formulas_.step(extent);
    if (!steps.insert(step).second) return;
    limits_.push_back({step});
    limit_sites_.push_back(site);
  };
  for (const IndexInfo& index : program_->indices) add(index.extent, {.index = &index});
  for (const TensorInfo& tensor : program_->tensors) {
    for (const Expr& extent : tensor.shape) add(extent, {.tensor = &tensor});
  }
}

void Preconditions::add_accesses() {
  std::set<std::array<std::int64_t, 4>> known;
  AccessFinder finder(*program_, formulas_, [&](std::int64_t index) {
    return formulas_.of(program_->indices[index].extent);
  });
  finder.for_each([&](const AccessSite& site, const Expr& position, Formula executed) {
    const Formula extent = formulas_.of(site.tensor->shape[site.dimension]);
    const auto [lowest, highest] = range_of(*program_, formulas_, position);
    if (lowest.is_constant() && highest.is_constant() && extent.is_constant() &&
        kiln_check_positions(lowest.value, highest.value, extent.value) == KILN_SIZES_FIT) {
      return;
    }
    const KilnAccess access = {formulas_.step(executed), formulas_.step(lowest),
                               formulas_.step(highest), formulas_.step(extent)};
    if (!known.insert({access.highest, access.lowest, access.extent, access.executed}).second)
      return;
    accesses_.push_back(access);
    sites_.push_back(site);
  });
}

KilnSizeTables Preconditions::tables() const {
  return {.size_count = std::ssize(program_->sizes),
          .step_count = std::ssize(formulas_.steps()),
          .steps = formulas_.steps().data(),
          .limit_count = std::ssize(limits_),
          .limits = limits_.data(),
          .access_count = std::ssize(accesses_),
          .accesses = accesses_.data(),
          .fact_count = std::ssize(facts_),
          .facts = facts_.data()};
}

void Preconditions::check(std::span<const std::int64_t> sizes) const {
  const KilnSizeTables all = tables();
  std::vector<std::int64_t> values(all.step_count);
  KilnSizeVerdict verdict = kiln_evaluate_steps(&all, sizes.data(), values.data());
  if (verdict.problem == KILN_SIZES_FIT) verdict = kiln_check_steps(&all, values.data());
  if (verdict.problem != KILN_SIZES_FIT) refuse(verdict, sizes);
}

std::string Preconditions::describe_limit(std::size_t limit) const {
  const auto& [index, tensor] = limit_sites_[limit];
  return index != nullptr ? "the extent of index " + index->name : "a dimension of " + tensor->name;
}

void Preconditions::refuse(KilnSizeVerdict verdict, std::span<const std::int64_t> sizes) const {
  const auto code = static_cast<ErrorCode>(kiln_size_error_code(verdict));
  std::string with_sizes;
  for (std::size_t n = 0; n < sizes.size(); ++n)
    with_sizes +=
        fmt::format("{} {} = {}", n == 0 ? " with" : ",", program_->sizes[n].name, sizes[n]);
  switch (verdict.problem) {
    case KILN_FACT_BROKEN: {
      const SizeFact& fact = program_->facts[verdict.subject];
      std::string values;
      for (const std::size_t n : sizes_in(fact.condition)) {
        values += fmt::format("{} {} is {}", values.empty() ? ", but" : " and",
                              program_->sizes[n].name, sizes[n]);
      }
      fail(code, "{}{}", to_text(fact, program_->sizes), values);
    }
    case KILN_SIZE_OUT_OF_RANGE:
      fail(code, "size {} is {}, but a size must be from 0 to {}",
           program_->sizes[verdict.subject].name, verdict.value, kMaxExtent);
    case KILN_EXTENT_OVERFLOWS:
      fail(code, "the sizes are too large: {} overflows i64{}", describe_limit(verdict.subject),
           with_sizes);
    case KILN_EXTENT_TOO_LARGE:
      fail(code, "{} is above the limit of {}{}", describe_limit(verdict.subject), kMaxExtent,
           with_sizes);
    case KILN_POSITION_OVERFLOWS:
      refuse_access(site_of(verdict.subject), "the position overflows i64");
    default:
      refuse_access(site_of(verdict.subject),
                    fmt::format("the position reaches {} and the extent is {}", verdict.value,
                                verdict.extent));
  }
}

void check_accesses(const Program& program, std::span<const std::int64_t> sizes) {
  Preconditions(program).check(sizes);
}

void check_provable_accesses(const Program& program) {
  Formulas unused;
  AccessFinder finder(program, unused, [&](std::int64_t index) {
    const Expr& extent = program.indices[index].extent;
    if (extent->op == Op::size || as_integer(extent) > 0) return kAlways;
    return (Polynomial(extent) * -1).never_negative() ? kNever : kAlways;
  });
  finder.for_each([&](const AccessSite& site, const Expr& coordinate, Formula /*executed*/) {
    if (as_integer(coordinate) == 0 && as_integer(site.tensor->shape[site.dimension]) > 0) return;
    // Any corner of the box of indices is really visited. These two are the likeliest outside.
    const Polynomial position(coordinate);
    Polynomial lowest = position;
    Polynomial highest = position;
    for_each_node(coordinate, [&](const Expr& node) {
      if (node->op != Op::index) return;
      const Polynomial slope = position.coefficient_of(node);
      const Polynomial last = Polynomial(program.indices[node->value].extent) - 1;
      lowest = lowest + slope * ((slope.never_negative() ? 0 : last) - Polynomial(node));
      highest = highest + slope * ((slope.never_negative() ? last : 0) - Polynomial(node));
    });
    if (const std::optional<std::int64_t> first = lowest.constant(); first && *first < 0) {
      refuse_access(site, fmt::format("the position reaches {}", *first));
    }
    const Polynomial extent(site.tensor->shape[site.dimension]);
    if (const std::optional<std::int64_t> excess = (highest - extent + 1).constant(); excess > 0) {
      refuse_access(site, fmt::format("the position goes {} past the last", *excess));
    }
  });
}

}  // namespace kiln::ir
