#include "tests/cuda/trials.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "ir/held_values.h"
#include "runtime/registry.h"
#include "support/element.h"
#include "support/files.h"

namespace kiln::testing {
namespace {

constexpr Device kGpu = Device::cuda();
// Of the interpreter, for each output.
constexpr std::int64_t kWork = 4'000'000;

// Memory on the GPU that ends with the last element, and has `gap` unused ones after each row.
class Argument {
 public:
  Argument(DType type, const Dims& shape, std::int64_t gap)
      : strides_(strides_of(shape, gap)),
        memory_(kGpu, type, {span_of(shape)}),
        buffer_(memory_.data(), type, shape, {strides_, kGpu}) {}

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }

 private:
  static Dims strides_of(const Dims& shape, std::int64_t gap) {
    Dims strides = shape;
    std::int64_t stride = 1;
    for (std::size_t n = shape.size(); n-- > 0; gap = 0) {
      strides[n] = stride;
      stride = stride * shape[n] + gap;
    }
    return strides;
  }

  [[nodiscard]] std::int64_t span_of(const Dims& shape) const {
    std::int64_t last = 0;
    for (std::size_t n = 0; n < shape.size(); ++n) {
      if (shape[n] == 0) return 0;
      last += (shape[n] - 1) * strides_[n];
    }
    return last + 1;
  }

  Dims strides_;
  DeviceArray memory_;
  Buffer buffer_;
};

}  // namespace

std::string sample(std::string_view name, std::string_view type) {
  std::string text =
      read_file(fmt::format("{}/samples/programs/{}.kiln", KILN_SOURCE_DIR, name), 1 << 16);
  for (std::size_t at = 0; (at = text.find("f32[", at)) != std::string::npos; ++at)
    text.replace(at, 3, type);
  return text;
}

targets::Gpu gpu_here(std::string_view target, bool tf32) {
  return runtime::find_target(kGpu, target, tf32).backend->machine(1).gpu.value();
}

planner::Problem problem_of(std::string_view text, const targets::Gpu& gpu, const Values& values) {
  planner::Problem problem{.program = ir::ir_of(parse(text)), .machine = {.gpu = gpu}};
  for (const ir::SizeInfo& size : problem.program->sizes) {
    problem.typical.push_back(values.contains(size.name) ? values.at(size.name) : *size.declared);
    problem.fixed.emplace_back(problem.typical.back());
  }
  return problem;
}

std::string decoding(int keys, std::string_view type) {
  return fmt::format(
      "size U = {0}\ninput q: {1}[2, 32]\ninput K: {1}[2, U, 32]\ninput V: {1}[2, U, 32]\n"
      "index h < 2, j < U, d < 32, e < 32\n"
      "S(h, j) = where(j < U - 5, sum(d, q(h, d) * K(h, j, d)) / 16, -inf)\n"
      "top(h) = max_over(j, S(h, j))\nE(h, j) = exp(S(h, j) - top(h))\n"
      "total(h) = sum(j, E(h, j))\nO(h, e) = sum(j, E(h, j) / total(h) * V(h, j, e))\noutput O\n",
      keys, type);
}

std::int64_t check_call(Kernel kernel, const planner::Problem& problem, const RandomProgram& source,
                        Random& random, const CallCheck& check) {
  const ir::Program& program = *problem.program;
  const std::vector<Buffer> originals(source.inputs.begin(), source.inputs.end());
  ir::Interpreter reference(program, source.sizes, originals, {.fast_math = problem.fast_math});
  std::vector<Argument> arguments;
  const auto add = [&](DType type, const Dims& shape, std::size_t number) {
    const bool is_strided = !problem.strided.empty() && problem.strided[number];
    return arguments.emplace_back(type, shape, is_strided ? check.gap_unit * (random() % 9) : 0)
        .buffer();
  };
  std::array<std::vector<Buffer>, 2> inputs;
  const bool binds = random() % 2 == 0;
  for (int n = 0; n < given_input_count(program); ++n) {
    const Buffer there = add(originals[n].type(), originals[n].shape(), n);
    copy(originals[n], there);
    inputs[binds && program.tensors[n].constant ? 1 : 0].push_back(there);
  }
  std::vector<Buffer> outputs;
  for (int n = 0; n < std::ssize(program.outputs); ++n) {
    const auto [tensor, in_place] = program.outputs[n];
    outputs.push_back(in_place >= 0 ? arguments[in_place].buffer()
                                    : add(program.tensors[tensor].type, reference.shape(n),
                                          program.input_count + n));
  }
  CallOptions options;
  for (std::size_t n = 0; n < source.sizes.size(); ++n)
    options.sizes.emplace_back(program.sizes[n].name, source.sizes[n]);
  if (!inputs[1].empty()) kernel = kernel.bind(inputs[1]);
  kernel(inputs[0], outputs, options);

  std::int64_t checked = 0;
  for (int n = 0; n < std::ssize(outputs); ++n) {
    Array here(outputs[n].type(), outputs[n].shape());
    copy(outputs[n], here);
    const ir::Comparison comparison = compare(reference, n, here, {.work = kWork});
    EXPECT_EQ(comparison.mismatch, "");
    checked += comparison.checked;
    check.inspect(here);
  }
  return checked;
}

std::int64_t for_seeds(int count, const std::function<std::int64_t(std::uint64_t)>& trial) {
  const std::uint64_t first = GTEST_FLAG_GET(random_seed);
  if (const char* times = std::getenv("KILN_CUDA_SEED_FACTOR")) count *= std::stoi(times);
  std::int64_t checked = 0;
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed)
    checked += trial(seed);
  return checked;
}

double element(const Array& array, std::int64_t number) {
  return load_float(static_cast<const char*>(array.data()) + number * size_of(array.type()),
                    array.type());
}

void set_element(Array& array, std::int64_t number, double value) {
  store_float(value, static_cast<char*>(array.data()) + number * size_of(array.type()),
              array.type());
}

RandomProgram with_inputs(std::string text, Random& random) {
  const auto program = ir::ir_of(parse(text));
  RandomProgram source{std::move(text)};
  for (const ir::SizeInfo& size : program->sizes) source.sizes.push_back(*size.declared);
  for (const ir::TensorInfo& input : std::span(program->tensors).first(program->input_count)) {
    std::vector<std::int64_t> shape;
    for (const ir::Expr& extent : input.shape) shape.push_back(evaluate_size(extent, source.sizes));
    Array& array = source.inputs.emplace_back(input.type, shape);
    for (std::int64_t n = 0; n < array.element_count(); ++n) {
      store_integer(static_cast<std::int64_t>(random() % 7) - 3,
                    static_cast<char*>(array.data()) + n * size_of(input.type), input.type);
    }
  }
  return source;
}

}  // namespace kiln::testing
