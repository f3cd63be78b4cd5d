#include "tests/gradient/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <regex>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "support/types.h"

namespace kiln::testing {
namespace {

constexpr double kStep = 1e-6;
constexpr double kTolerance = 1e-5;
constexpr double kHuge = 1e9;
// Each element of an input this small is moved by itself.
constexpr std::size_t kMostElements = 24;

Array random_array(DType type, const Dims& shape, std::mt19937_64& random) {
  Numbers elements(Array(type, shape).element_count());
  for (double& element : elements) {
    const auto bits = static_cast<double>(random() >> 11) * 0x1p-53;
    element = is_float(type) ? 4 * bits - 2 : std::floor(3 * bits);
  }
  return array_of(type, shape, elements);
}

// Of a larger input, two elements move by themselves, and then all of them do, twice.
std::vector<Numbers> directions_in(std::size_t count, std::mt19937_64& random) {
  const bool is_small = count <= kMostElements;
  std::vector<Numbers> directions(is_small ? count : 2, Numbers(count));
  for (std::size_t n = 0; n < directions.size(); ++n) {
    directions[n][is_small ? n : random() % count] = 1;
  }
  while (!is_small && directions.size() < 4) {
    directions.push_back(numbers_in(random_array(f64, {count}, random)));
  }
  return directions;
}

std::string difference(const Array& actual, const Array& expected, const std::string& what) {
  const auto is_near = [](double a, double b) {
    return a == b || std::abs(a - b) <= 1e-9 * (1 + std::abs(b)) || (a != a && b != b);
  };
  const bool same = actual.type() == expected.type() && actual.shape() == expected.shape() &&
                    std::ranges::equal(numbers_in(actual), numbers_in(expected), is_near);
  return same ? "" : what + " differs. ";
}

// Whether some tensor has a NaN or a huge value, even one that no output shows. Masks are -inf, so
// that does not count.
bool is_wild_inside(const Program& program, const std::vector<Buffer>& inputs,
                    const SizeValues& sizes) {
  ir::Program all = *ir::ir_of(program);
  all.outputs.clear();
  for (int n = all.input_count; n < std::ssize(all.tensors); ++n) {
    if (all.tensors[n].loop < 0) all.outputs.push_back({n});
  }
  ir::Interpreter interpreter(all, values_of(all, sizes), inputs, {.bounds = false});
  for (int n = 0; n < std::ssize(all.outputs); ++n) {
    Array tensor(all.tensors[all.outputs[n].tensor].type, interpreter.shape(n));
    interpreter.write(n, tensor);
    const auto is_wild = [](double x) { return !(std::abs(x) < kHuge) && x != -HUGE_VAL; };
    if (std::ranges::any_of(numbers_in(tensor), is_wild)) return true;
  }
  return false;
}

// A root has no derivative at 0, and the chain rule gives NaN there, as PyTorch's does, even where
// the whole formula is flat. Its reciprocal shows whether that point is met.
bool takes_root_of_zero(const Program& program, const std::vector<Buffer>& inputs,
                        const SizeValues& sizes) {
  static const std::regex root(R"(\bsqrt\()");
  const Program inverted = parse(std::regex_replace(to_string(program), root, "rsqrt("));
  return !is_wild_inside(program, inputs, sizes) && is_wild_inside(inverted, inputs, sizes);
}

// Of the other ways to get the values and the gradients.
std::string disagreement(const Program& program, const std::vector<Buffer>& inputs,
                         const std::vector<Buffer>& arguments, const Arrays& values,
                         const Arrays& gradients, const SizeValues& sizes) {
  const Program joint = value_and_grad(program);
  const ForwardBackward pair = forward_and_backward(program);
  for (const Program& derived : {joint, pair.forward, pair.backward}) {
    if (parse(to_string(derived)) != derived)
      return "this does not parse back:\n" + to_string(derived);
  }
  const Arrays both = interpret(joint, arguments, sizes);
  const Arrays forward = interpret(pair.forward, inputs, sizes);
  const std::vector<Buffer> seeds(arguments.begin() + std::ssize(inputs), arguments.end());
  const Arrays backward =
      interpret(pair.backward, backward_inputs(pair, inputs, forward, seeds), sizes);
  std::string found;
  for (std::size_t n = 0; n < values.size(); ++n) {
    found += difference(both[n], values[n], "A value of value_and_grad");
    found += difference(forward[n], values[n], "A value of forward");
  }
  for (std::size_t n = 0; n < gradients.size(); ++n) {
    found += difference(both[values.size() + n], gradients[n], "A gradient of value_and_grad");
    found += difference(backward[n], gradients[n], "A gradient of backward");
  }
  return found.empty() ? "" : found + "\n" + to_string(pair.forward) + to_string(pair.backward);
}

}  // namespace

std::vector<std::int64_t> values_of(const ir::Program& program, const SizeValues& sizes) {
  std::vector<std::int64_t> values;
  for (const ir::SizeInfo& size : program.sizes) {
    values.push_back(sizes.contains(size.name) ? sizes.at(size.name) : size.declared.value());
  }
  return values;
}

Arrays some_inputs(const Program& program, const SizeValues& sizes, std::uint64_t seed) {
  const auto ir = ir::ir_of(program);
  std::mt19937_64 random(seed);
  Arrays inputs;
  for (int n = 0; n < ir->input_count; ++n) {
    std::vector<std::int64_t> shape;
    for (const ir::Expr& extent : ir->tensors[n].shape) {
      shape.push_back(std::max<std::int64_t>(ir::evaluate_size(extent, values_of(*ir, sizes)), 0));
    }
    inputs.push_back(random_array(ir->tensors[n].type, shape, random));
  }
  return inputs;
}

Arrays interpret(const Program& program, const std::vector<Buffer>& inputs,
                 const SizeValues& sizes) {
  const auto ir = ir::ir_of(program);
  ir::Interpreter interpreter(*ir, values_of(*ir, sizes), inputs, {.bounds = false});
  Arrays outputs;
  for (int n = 0; n < std::ssize(ir->outputs); ++n) {
    interpreter.write(n, outputs.emplace_back(program.outputs()[n].type, interpreter.shape(n)));
  }
  return outputs;
}

std::vector<Buffer> backward_inputs(const ForwardBackward& pair, const std::vector<Buffer>& inputs,
                                    const Arrays& results, const std::vector<Buffer>& seeds) {
  std::map<std::string, Buffer> known;
  for (std::size_t n = 0; n < inputs.size(); ++n)
    known.emplace(pair.forward.inputs()[n].name, inputs[n]);
  for (std::size_t n = 0; n < results.size(); ++n) {
    known.emplace(pair.forward.outputs()[n].name, results[n]);
  }
  std::vector<Buffer> list;
  for (std::size_t n = 0; n + seeds.size() < pair.backward.inputs().size(); ++n) {
    list.push_back(known.at(pair.backward.inputs()[n].name));
  }
  list.insert(list.end(), seeds.begin(), seeds.end());
  return list;
}

Verdict check_gradients(const Program& program, const Arrays& inputs, const SizeValues& sizes) {
  Arrays moved;
  for (const Array& input : inputs) moved.push_back(Array::copy_of(input, input.type()));
  const std::vector<Buffer> views(moved.begin(), moved.end());
  const Arrays values = interpret(program, views, sizes);

  std::mt19937_64 random(1);
  Arrays seeds;
  std::vector<Buffer> arguments = views;
  for (const Array& value : values) {
    if (!is_float(value.type())) continue;
    arguments.push_back(seeds.emplace_back(random_array(value.type(), value.shape(), random)));
  }
  double magnitude = 1;
  const auto loss = [&] {
    double total = 0;
    auto seed = seeds.begin();
    for (const Array& value : interpret(program, views, sizes)) {
      if (!is_float(value.type())) continue;
      const Numbers weights = numbers_in(*seed++);
      const Numbers elements = numbers_in(value);
      for (std::size_t n = 0; n < weights.size(); ++n) {
        total += weights[n] * elements[n];
        magnitude = std::max(magnitude, std::abs(elements[n]));
      }
    }
    return total;
  };

  const Program derivative = grad(program);
  const Arrays gradients = interpret(derivative, arguments, sizes);
  Verdict verdict{.mismatch = disagreement(program, views, arguments, values, gradients, sizes)};
  const double middle = loss();
  // At such heights the stairs of floor() are finer than the step, and pass for a slope.
  if (magnitude > kHuge && std::isfinite(magnitude)) return verdict;
  auto gradient = gradients.begin();
  for (std::size_t input = 0; input < moved.size() && verdict.mismatch.empty(); ++input) {
    if (!is_float(moved[input].type())) continue;
    const Numbers claimed = numbers_in(*gradient++);
    const Numbers original = numbers_in(inputs[input]);
    for (const Numbers& direction : directions_in(original.size(), random)) {
      const auto move_by = [&](double step) {
        std::ranges::transform(original, direction, moved[input].values<double>().begin(),
                               [&](double x, double d) { return x + step * d; });
      };
      move_by(kStep);
      const double above = (loss() - middle) / kStep;
      move_by(-kStep);
      const double below = (middle - loss()) / kStep;
      move_by(0);

      const double slope = (above + below) / 2;
      const double allowed = kTolerance * (1 + std::abs(slope)) + 1e-14 * magnitude / kStep;
      if (!(std::abs(above - below) <= 2 * allowed) || std::isinf(slope)) continue;
      verdict.slopes += std::abs(slope) > allowed ? 1 : 0;
      double along = 0;
      for (std::size_t n = 0; n < claimed.size(); ++n) {
        if (direction[n] != 0) along += claimed[n] * direction[n];
      }
      if (std::abs(along - slope) <= allowed) continue;
      // A huge value swallows the step, and a NaN that the outputs ignore still meets a zero.
      if (slope == 0 && is_wild_inside(program, views, sizes)) continue;
      if (std::isnan(along) && takes_root_of_zero(program, views, sizes)) continue;
      verdict.mismatch =
          fmt::format("{} has a slope of {}, but its gradient says {}\n{}",
                      program.inputs()[input].name, slope, along, to_string(derivative));
      break;
    }
  }
  return verdict;
}

std::string gradient_fault(const Program& program, const SizeValues& sizes) {
  const Verdict verdict = check_gradients(program, some_inputs(program, sizes), sizes);
  return verdict.mismatch.empty() && verdict.slopes == 0 ? "every slope is 0" : verdict.mismatch;
}

}  // namespace kiln::testing
