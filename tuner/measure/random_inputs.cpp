#include "tuner/measure/random_inputs.h"

#include <kiln/device_array.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "parts/partition.h"
#include "runtime/sizes.h"
#include "support/copy.h"
#include "support/random.h"
#include "support/types.h"
#include "tuner/measure/float_uses.h"

namespace kiln::tuner {
namespace {

/// What the program does with a tensor's integers.
struct Use {
  /// They should be from 0 up to this, exclusive.
  std::optional<std::int64_t> limit;
  bool rising = false;
};

class UseFinder {
 public:
  UseFinder(const ir::Program& program, std::span<const std::int64_t> sizes)
      : program_(program), sizes_(sizes), uses_(program.tensors.size()) {}

  /// Consumers come first, so that what they need of a tensor passes on to those it is made from.
  std::vector<Use> find() && {
    for (int number = static_cast<int>(uses_.size()) - 1; number >= program_.input_count;
         --number) {
      const ir::TensorInfo& tensor = program_.tensors[number];
      std::vector<ir::Expr> roots = tensor.position;
      roots.push_back(value_or_initial(program_, number));
      ir::for_each_node(roots, [&](const ir::Expr& node) { visit(node); });
      picks(number, tensor.position);

      const Use use = uses_[number];
      constrain(roots.back(), use);
      if (tensor.base >= 0) constrain(tensor.base, use);
    }
    return std::move(uses_);
  }

 private:
  void visit(const ir::Expr& node) {
    if (node->op == ir::Op::read) picks(static_cast<int>(node->value), node->operands);
    if (node->op != ir::Op::less && node->op != ir::Op::less_equal && node->op != ir::Op::equal) {
      return;
    }
    for (const int side : {0, 1}) {
      if (node[side]->op != ir::Op::index) continue;
      const ir::Expr& extent = program_.indices[node[side]->value].extent;
      const bool bound = node->op != ir::Op::equal;
      constrain(node[1 - side], {ir::evaluate_size(extent, sizes_) + (bound ? 1 : 0), bound});
    }
  }

  void picks(int tensor, const std::vector<ir::Expr>& position) {
    for (std::size_t axis = 0; axis < position.size(); ++axis) {
      if (!ir::contains(position[axis], ir::Op::read)) continue;
      constrain(position[axis], {ir::evaluate_size(program_.tensors[tensor].shape[axis], sizes_)});
    }
  }

  void constrain(const ir::Expr& expr, const Use& use) {
    if (!use.limit) return;
    ir::for_each_node(expr, [&](const ir::Expr& node) {
      if (node->op == ir::Op::read) constrain(static_cast<int>(node->value), use);
    });
  }

  void constrain(int tensor, const Use& use) {
    if (!use.limit || is_float(program_.tensors[tensor].type)) return;
    Use& known = uses_[tensor];
    known.limit = std::min(*use.limit, known.limit.value_or(*use.limit));
    known.rising = known.rising || use.rising;
  }

  const ir::Program& program_;
  std::span<const std::int64_t> sizes_;
  std::vector<Use> uses_;
};

/// Converts a run of values at a time, so that the loop which makes them knows their type.
template <typename Make>
void fill(Array& array, const Make& make) {
  constexpr std::int64_t kRun = 4096;
  std::vector<decltype(make(0))> run;
  for (std::int64_t start = 0; start < array.element_count(); start += kRun) {
    run.resize(std::min(kRun, array.element_count() - start));
    for (std::int64_t i = 0; i < std::ssize(run); ++i) run[i] = make(start + i);
    void* to = static_cast<std::byte*>(array.data()) + (start * size_of(array.type()));
    copy_elements(run, {to, array.type(), Dims(run.size())});
  }
}

// A model's weights would take longer to make than to use, so their start is repeated. Its length
// is a prime, so that no two rows are alike.
void fill_floats(Array& array, const FloatUse& use, Random& random) {
  constexpr std::int64_t kPeriod = 262'139;
  const float low = use.is_positive ? 0.25F : -1.0F;
  const auto scale = static_cast<float>(std::min(1.0, std::sqrt(3 / use.terms)));
  Array start(array.type(), Dims(std::min(array.element_count(), kPeriod)));
  fill(start, [&](std::int64_t) { return scale * (low + ((1 - low) * random.fraction())); });
  const std::size_t width = size_of(array.type());
  for (std::int64_t at = 0; at < array.element_count(); at += kPeriod) {
    std::memcpy(static_cast<std::byte*>(array.data()) + (at * width), start.data(),
                std::min(kPeriod, array.element_count() - at) * width);
  }
}

void fill_integers(Array& array, const Use& use, Distribution distribution, Random& random) {
  // Only the top bit shows whether an operation is the unsigned one.
  if (is_wide_unsigned(array.type()) && !use.limit && distribution != Distribution::positive)
    return fill(array, [&](std::int64_t) { return static_cast<std::int32_t>(random.next()); });
  constexpr std::int64_t kMagnitude = 255;
  std::int64_t low = use.limit ? 0 : std::max(lowest_integer(array.type()), -kMagnitude);
  std::int64_t high =
      std::clamp<std::int64_t>(use.limit ? *use.limit - 1 : kMagnitude, 0,
                               highest_integer(array.type() == u64 ? i64 : array.type()));
  if (distribution == Distribution::positive) {
    low = std::min<std::int64_t>(1, high);
    high = std::max(low, high / 2);
  }
  const auto count = static_cast<double>(array.element_count());
  const auto span = static_cast<double>(high - low);
  fill(array, [&](std::int64_t i) -> std::int64_t {
    if (!use.rising) return low + (random.next() % (high - low + 1));
    return low + static_cast<std::int64_t>(span * (static_cast<double>(i + 1) / count));
  });
}

}  // namespace

Examples examples_of(std::span<const Buffer> inputs) {
  Examples examples;
  for (int input = 0; const Buffer& example : inputs) examples.emplace(input++, example);
  return examples;
}

std::vector<Array> random_inputs(const ir::Program& program, std::span<const std::int64_t> sizes,
                                 Distribution distribution, const Examples& examples) {
  const std::vector<Use> uses = UseFinder(program, sizes).find();
  const bool is_scaled = distribution == Distribution::natural && parts::is_large(program);
  const auto floats = is_scaled ? float_uses(program, sizes) : std::vector<FloatUse>();
  Random random;
  std::vector<Array> inputs;
  for (int input = 0; input < program.input_count; ++input) {
    Array& array =
        inputs.emplace_back(program.tensors[input].type, runtime::shape_of(program, input, sizes));
    if (const auto example = examples.find(input); example != examples.end()) {
      copy(example->second, array);
    } else if (program.tensors[input].values) {
      copy(*program.tensors[input].values, array);
    } else if (is_float(array.type()) && is_scaled) {
      fill_floats(array, floats[input], random);
    } else if (is_float(array.type())) {
      const float low = distribution == Distribution::natural ? -1.0F : 0.25F;
      fill(array, [&](std::int64_t) { return low + ((1 - low) * random.fraction()); });
    } else if (distribution != Distribution::zero) {
      fill_integers(array, uses[input], distribution, random);
    }
  }
  return inputs;
}

}  // namespace kiln::tuner
