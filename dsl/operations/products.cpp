// einsum, and matmul as a case of it.

#include "dsl/operations/products.h"

#include <algorithm>
#include <map>

namespace kiln {
namespace {

using namespace shapes;

// One label for each axis. Letters stand for themselves, and the axes under `...` are b0, b1...
// counted from the last, so that they line up as in broadcasting.
using Labels = std::vector<std::string>;

bool has(const Labels& labels, const std::string& label) {
  return std::ranges::find(labels, label) != labels.end();
}

Labels parse_labels(const LibraryCall& call, std::string_view text, int hidden) {
  Labels labels;
  bool seen_dots = false;
  for (std::size_t n = 0; n < text.size(); ++n) {
    if (const char c = text[n]; (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      labels.emplace_back(1, c);
    } else if (text.substr(n, 3) == "..." && !std::exchange(seen_dots, true)) {
      for (int axis = hidden - 1; axis >= 0; --axis) labels.push_back(fmt::format("b{}", axis));
      n += 2;
    } else if (c != ' ') {
      call.refuse("'{}' should be letters, with at most one '...'", text);
    }
  }
  return labels;
}

struct Factor {
  Tensor tensor;
  Labels labels;
};

class Contraction {
 public:
  Contraction(const LibraryCall& call, std::string_view subscripts,
              const std::vector<Tensor>& operands)
      : call_(call) {
    const std::size_t arrow = subscripts.find("->");
    std::string_view inputs = subscripts.substr(0, arrow);
    if (const auto count = std::ranges::count(inputs, ',') + 1; count != std::ssize(operands)) {
      call.refuse("'{}' is for {} operands, but there are {}", subscripts, count, operands.size());
    }
    for (const Tensor& operand : operands) {
      const std::string_view own = inputs.substr(0, inputs.find(','));
      inputs.remove_prefix(std::min(own.size() + 1, inputs.size()));
      add_factor(operand, own);
    }
    choose_output(arrow == std::string_view::npos ? implicit_output()
                                                  : std::string(subscripts.substr(arrow + 2)));
  }

  [[nodiscard]] Tensor result(const Guard& guard = {}) const {
    if (factors_.size() == 1) return contract(read(factors_[0]), factors_[0].labels, output_);
    Factor left = factors_.front();
    for (auto right = factors_.begin() + 1; right != factors_.end(); ++right) {
      Labels present = left.labels;
      present.insert(present.end(), right->labels.begin(), right->labels.end());
      Labels kept;
      for (const std::string& label : present) {
        const auto uses = [&](const Factor& later) { return has(later.labels, label); };
        const bool needed = has(output_, label) || std::any_of(right + 1, factors_.end(), uses);
        if (needed && !has(kept, label)) kept.push_back(label);
      }
      if (right + 1 == factors_.end()) kept = output_;
      Expr term = read(left) * read(*right);
      if (guard) term = where(guard(position_of(indices(left.labels))), term, 0);
      left = {contract(term, present, kept), kept};
    }
    return left.tensor;
  }

 private:
  struct Axis {
    Index index;
    Tensor source;
    int uses;
  };

  void add_factor(const Tensor& operand, std::string_view text) {
    const int hidden = operand.rank() - static_cast<int>(parse_labels(call_, text, 0).size());
    const Labels labels = parse_labels(call_, text, hidden);
    if (std::ssize(labels) != operand.rank()) {
      call_.refuse("'{}' does not have one label for each axis of {}", text, describe(operand));
    }
    hidden_ = std::max(hidden_, hidden);
    const Shape shape = operand.shape();
    for (std::size_t n = 0; n < labels.size(); ++n) {
      Axis& axis = axes_.emplace(labels[n], Axis{{labels[n], shape[n]}, operand, 0}).first->second;
      const std::optional<Expr> extent = broadcast(axis.index.extent(), shape[n]);
      if (!extent) {
        call_.refuse("{} and {} do not fit together: {} is not {}", describe(axis.source),
                     describe(operand), describe(axis.index.extent()), describe(shape[n]));
      }
      axis = {{labels[n], *extent}, constant(shape[n]) == 1 ? axis.source : operand, axis.uses + 1};
    }
    factors_.push_back({operand, labels});
  }

  [[nodiscard]] std::string implicit_output() const {
    std::string text = "...";
    for (const auto& [label, axis] : axes_) {
      if (label.size() == 1 && axis.uses == 1) text += label;
    }
    return text;
  }

  void choose_output(const std::string& text) {
    output_ = parse_labels(call_, text, hidden_);
    if (hidden_ > 0 && !has(output_, "b0")) call_.refuse("the output '{}' needs a '...'", text);
    for (const std::string& label : output_) {
      if (!axes_.contains(label)) call_.refuse("no operand has the output's label {}", label);
      if (std::ranges::count(output_, label) > 1) call_.refuse("the output has {} twice", label);
    }
  }

  [[nodiscard]] IndexList indices(const Labels& labels) const {
    IndexList list;
    for (const std::string& label : labels) list.push_back(axes_.at(label).index);
    return list;
  }

  [[nodiscard]] Expr read(const Factor& factor) const {
    return broadcast_read(factor.tensor, position_of(indices(factor.labels)));
  }

  [[nodiscard]] Tensor contract(const Expr& term, const Labels& present, const Labels& kept) const {
    Labels summed;
    for (const std::string& label : present) {
      if (!has(kept, label) && !has(summed, label)) summed.push_back(label);
    }
    return define(indices(kept), summed.empty() ? term : sum(indices(summed), term));
  }

  const LibraryCall& call_;
  std::vector<Factor> factors_;
  std::map<std::string, Axis> axes_;
  int hidden_ = 0;
  Labels output_;
};

}  // namespace

Tensor shapes::guarded_product(const LibraryCall& call, std::string_view subscripts,
                               const Tensor& a, const Tensor& b, const Guard& guard) {
  return Contraction(call, subscripts, {a, b}).result(guard);
}

Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands, Location where) {
  const LibraryCall call("einsum", where);
  return call.result(Contraction(call, subscripts, operands).result());
}

Tensor matmul(const Tensor& a, const Tensor& b, Location where) {
  const LibraryCall call("matmul", where);
  if (a.rank() == 0 || b.rank() == 0) {
    call.refuse("{} is a scalar; multiply by it with *", describe(a.rank() == 0 ? a : b));
  }
  // Unlike einsum's, the inner extents do not broadcast.
  const Expr rows = b.shape()[std::max(b.rank() - 2, 0)];
  if (!same(a.shape().back(), rows)) {
    call.refuse("{} and {} do not fit together: {} is not {}", describe(a), describe(b),
                describe(a.shape().back()), describe(rows));
  }
  const std::string_view i = a.rank() > 1 ? "i" : "";
  const std::string_view j = b.rank() > 1 ? "j" : "";
  return call.result(einsum(fmt::format("...{0}k,...k{1}->...{0}{1}", i, j), {a, b}));
}

}  // namespace kiln
