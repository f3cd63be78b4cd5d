// Evaluating sizes, and checking the positions whose range follows from them.

#include "ir/accesses.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/polynomial.h"
#include "ir/post_order.h"
#include "ir/scalar.h"
#include "support/fail.h"

namespace kiln::ir {
namespace {

__extension__ using Wide = __int128;
using Sizes = std::span<const std::int64_t>;

// Without a cast, all of these operations are on i64.
bool is_size_arithmetic(const Expr& expr) {
  static const OpSet allowed = OpSet::where(
      [](Op op) { return op == Op::constant || op == Op::size || is_integer_arithmetic(op); });
  return expr->ops.is_subset_of(allowed);
}

std::int64_t checked_arithmetic(Op op, std::int64_t a, std::int64_t b) {
  const std::int64_t result = integer_arithmetic(op, i64, a, b);
  Wide exact = result;
  if (op == Op::add) exact = Wide{a} + b;
  if (op == Op::sub) exact = Wide{a} - b;
  if (op == Op::mul) exact = Wide{a} * b;
  if (op == Op::shift_left) exact = Wide{a} * (Wide{1} << (b & 63));
  if (exact != result) {
    fail(ErrorCode::argument, "the sizes are too large: {}({}, {}) in an extent overflows i64",
         name_of(op), a, b);
  }
  return result;
}

// A linear position at known sizes. It wraps as the position itself does.
struct LinearForm {
  std::int64_t offset = 0;
  std::map<std::int64_t, std::int64_t> slopes = {};  // by index number
};

LinearForm combine(Op op, LinearForm a, LinearForm b) {
  if (op == Op::mul && a.slopes.empty()) std::swap(a, b);
  for (const auto& entry : b.slopes) a.slopes.emplace(entry.first, 0);
  for (auto& [index, slope] : a.slopes) {
    slope = integer_arithmetic(op, i64, slope, op == Op::mul ? b.offset : b.slopes[index]);
  }
  a.offset = integer_arithmetic(op, i64, a.offset, b.offset);
  return a;
}

// The checks are made whenever a call has new sizes, as it has for each token of a growing text. An
// expression of up to this many nodes is walked as a tree, which needs no table of those seen.
constexpr int kSmallTree = 200;

bool fits_tree(const Expr& expr, int& room) {
  return --room >= 0 &&
         std::ranges::all_of(expr->operands, [&](const Expr& e) { return fits_tree(e, room); });
}

bool is_small_tree(const Expr& expr) {
  int room = kSmallTree;
  return fits_tree(expr, room);
}

// As post_order, but it may visit a shared node more than once.
template <typename Children, typename Visit>
void walk(const Expr& root, const Children& children, const Visit& visit) {
  if (!is_small_tree(root)) return post_order<Expr>({&root, 1}, children, visit);
  const auto descend = [&](const auto& self, const Expr& node) -> void {
    for (const Expr& child : children(node)) self(self, child);
    visit(node);
  };
  descend(descend, root);
}

LinearForm linear_form(const Expr& position, Sizes sizes) {
  if (position->op == Op::index) return {.slopes = {{position->value, 1}}};
  if (position->operands.empty()) return {.offset = evaluate_size(position, sizes)};
  if (is_small_tree(position)) {
    return combine(position->op, linear_form(position[0], sizes),
                   linear_form(position->operands.back(), sizes));
  }
  std::unordered_map<Expr, LinearForm> known;
  for_each_node(position, [&](const Expr& node) {
    known.emplace(node, node->operands.empty() ? linear_form(node, sizes)
                                               : combine(node->op, known.at(node[0]),
                                                         known.at(node->operands.back())));
  });
  return known.at(position);
}

struct Access {
  const TensorInfo& stage;
  const TensorInfo& tensor;
  bool is_write;
  std::size_t dimension;
  const Expr& position;
};

[[noreturn]] void refuse(const Access& access, const std::string& detail) {
  fail(ErrorCode::out_of_bounds, "{}{}{} {} outside {}: in dimension {}, {}{}", access.stage.place,
       access.stage.place.empty() ? "" : ": ", access.stage.name,
       access.is_write ? "writes" : "reads", access.tensor.name, access.dimension, detail,
       access.is_write ? "" : ". Guard the read with where, or clamp the position");
}

// Visits the linear positions that are unguarded, and under no index that `is_empty`.
void for_each_linear_access(const Program& program, const std::function<bool(int)>& is_empty,
                            const std::function<void(const Access&)>& visit) {
  const auto any_empty = [&](std::span<const Expr> indices) {
    return std::ranges::any_of(indices,
                               [&](auto& i) { return is_empty(static_cast<int>(i->value)); });
  };
  const auto unguarded = [&](const Expr& node) {
    const std::span<const Expr> all = node->operands;
    switch (node->op) {
      case Op::where:
      case Op::logical_and:
      case Op::logical_or: return all.first(1);
      case Op::reduce: return all.first(any_empty(all.subspan(1)) ? 0 : 1);
      case Op::custom_reduce:
        return any_empty(node[0]->operands) ? all.subspan(2, 1) : all.subspan(1, 2);
      default: return all;
    }
  };
  for (const TensorInfo& stage : program.tensors) {
    if (stage.kind == TensorKind::input || std::ranges::any_of(stage.indices, is_empty)) continue;
    const auto access = [&](std::int64_t tensor, const std::vector<Expr>& position, bool is_write) {
      for (std::size_t n = 0; n < position.size(); ++n) {
        const bool spans_it =
            position[n]->op == Op::index &&
            program.indices[position[n]->value].extent == program.tensors[tensor].shape[n];
        if (!spans_it && is_linear(position[n]))
          visit({stage, program.tensors[tensor], is_write, n, position[n]});
      }
    };
    access(stage.base, stage.position, true);
    const auto read = [&](const Expr& node) {
      if (node->op == Op::read) access(node->value, node->operands, false);
    };
    for (const Expr& coordinate : stage.position) walk(coordinate, unguarded, read);
    walk(stage.value, unguarded, read);
  }
}

}  // namespace

std::int64_t evaluate_size(const Expr& expr, Sizes sizes) {
  if (expr->op == Op::constant) return expr->value;
  if (expr->op == Op::size) return sizes[expr->value];
  // A shallow expression is walked as a tree, which allocates nothing. In a deep one, shared
  // operands could make that exponential.
  if (expr->height <= 12) {
    const std::int64_t a = evaluate_size(expr[0], sizes);
    return checked_arithmetic(expr->op, a,
                              expr->operands.size() > 1 ? evaluate_size(expr[1], sizes) : 0);
  }
  std::unordered_map<Expr, std::int64_t> known;
  for_each_node(expr, [&](const Expr& node) {
    known.emplace(node, node->operands.empty()
                            ? evaluate_size(node, sizes)
                            : checked_arithmetic(node->op, known.at(node[0]),
                                                 known.at(node->operands.back())));
  });
  return known.at(expr);
}

bool is_linear(const Expr& position) {
  if (position->op == Op::index || is_size_arithmetic(position)) return true;
  bool linear = true;
  const auto operands = [](const Expr& node) { return std::span<const Expr>(node->operands); };
  walk(position, operands, [&](const Expr& node) {
    const Op op = node->op;
    linear = linear && (op == Op::index || op == Op::add || op == Op::sub || op == Op::neg ||
                        is_size_arithmetic(node) ||
                        (op == Op::mul && std::ranges::any_of(node->operands, is_size_arithmetic)));
  });
  return linear;
}

void check_accesses(const Program& program, Sizes sizes) {
  std::vector<std::int64_t> extents;
  for (const IndexInfo& index : program.indices) {
    extents.push_back(evaluate_size(index.extent, sizes));
    if (extents.back() <= kMaxExtent) continue;
    fail(ErrorCode::resource, "the extent of {} is {}, and the limit is {}", index.name,
         extents.back(), kMaxExtent);
  }
  const auto is_empty = [&](int index) { return extents[index] <= 0; };
  for_each_linear_access(program, is_empty, [&](const Access& access) {
    const LinearForm form = linear_form(access.position, sizes);
    Wide lowest = form.offset;
    Wide highest = form.offset;
    for (const auto& [index, slope] : form.slopes) {
      (slope < 0 ? lowest : highest) += Wide{slope} * (extents[index] - 1);
    }
    const std::int64_t extent = evaluate_size(access.tensor.shape[access.dimension], sizes);
    if (lowest >= 0 && highest < extent) return;
    refuse(access, fmt::format("the position reaches {} and the extent is {}",
                               lowest < 0 ? lowest : highest, std::max<std::int64_t>(extent, 0)));
  });
}

void check_provable_accesses(const Program& program) {
  std::vector<Polynomial> lasts;  // the last value of each index
  for (const IndexInfo& index : program.indices) lasts.push_back(Polynomial(index.extent) - 1);
  const auto is_empty = [&](int index) { return (lasts[index] * -1 - 1).never_negative(); };

  for_each_linear_access(program, is_empty, [&](const Access& access) {
    // Any corner of the box of indices is really visited. These two are the likeliest outside.
    const Polynomial position(access.position);
    Polynomial lowest = position;
    Polynomial highest = position;
    for_each_node(access.position, [&](const Expr& node) {
      if (node->op != Op::index) return;
      const Polynomial slope = position.coefficient_of(node);
      const Polynomial& last = lasts[node->value];
      lowest = lowest + slope * ((slope.never_negative() ? 0 : last) - Polynomial(node));
      highest = highest + slope * ((slope.never_negative() ? last : 0) - Polynomial(node));
    });
    if (const std::optional<std::int64_t> first = lowest.constant(); first && *first < 0) {
      refuse(access, fmt::format("the position reaches {}", *first));
    }
    const Polynomial extent(access.tensor.shape[access.dimension]);
    if (const std::optional<std::int64_t> excess = (highest - extent + 1).constant(); excess > 0) {
      refuse(access, fmt::format("the position goes {} past the last", *excess));
    }
  });
}

}  // namespace kiln::ir
