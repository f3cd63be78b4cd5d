// Programs for the main property, on either device, in which several sums read one product.
#pragma once

#include <kiln/kiln.h>

#include "dsl/ir_of.h"
#include "tests/programs/route_writer.h"

namespace kiln::testing {

/// Its sizes have their declared values. Floats are multiples of 1/8 between -2 and 2.
inline RandomProgram with_fractions(const Program& program, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto source = ir::ir_of(program);
  RandomProgram drawn{to_string(program)};
  for (const ir::SizeInfo& size : source->sizes) drawn.sizes.push_back(size.declared.value());
  for (const ir::TensorInfo& input : std::span(source->tensors).first(source->input_count)) {
    std::vector<std::int64_t> shape;
    for (const ir::Expr& extent : input.shape) shape.push_back(evaluate_size(extent, drawn.sizes));
    Array wide(f64, shape);
    for (double& value : wide.values<double>()) {
      value = is_float(input.type) ? static_cast<double>(random() % 33) / 8 - 2
                                   : static_cast<double>(random() % 4 != 0);
    }
    drawn.inputs.push_back(Array::copy_of(wide, input.type));
  }
  return drawn;
}

/// Sums along both axes of a product, each with a mask and an epilogue, and perhaps with a copy.
inline RandomProgram related_sums(std::uint64_t seed, DType type) {
  RouteWriter writer(seed);
  const auto weight = [&](std::string_view product) {
    return fmt::format("cast({}, where({}, {}, 0))", to_string(type),
                       writer.one_of({"j <= i", "j <= i", "i < j + 20", "true"}), product);
  };
  const auto epilogue = [&] { return writer.one_of({"", "", " / 3", " + N"}); };
  std::string text = fmt::format(
      "size H = {}, M = {}, N = {}, D = {}, E = {}\n", writer.one_of({1, 2, 3}),
      writer.one_of({0, 1, 19, 40, 40, 70, 70}), writer.one_of({0, 3, 33, 33, 64, 64, 100}),
      writer.one_of({11, 16, 32}), writer.one_of({0, 5, 16, 16, 24}));
  text += fmt::format(
      "input A: {0}[H, M, D], B: {0}[H, N, D], X: {0}[H, M, E], Y: {0}[H, N, E]\n"
      "index h < H, i < M, j < N, d < D, e < E\n"
      "S(h, i, j) = sum(d, A(h, i, d) * B(h, j, d))\n"
      "recompute T(h, j, i) = sum(d, A(h, i, d) * B(h, j, d))\n",
      to_string(type));
  text += "W(h, i, j) = " + weight("S(h, i, j)") + "\n";
  text += "U(h, j, i) = " + weight(writer.one_of({"S(h, i, j)", "T(h, j, i)"})) + "\n";
  text += writer.one_of({"Rows(h, i, e) = sum(j, W(h, i, j) * Y(h, j, e))",
                         "Rows(e, h, i) = sum(j, W(h, i, j) * Y(h, j, e))",
                         "Rows(h, i) = sum(j, W(h, i, j))"});
  text += fmt::format("{}\nColumns(h, j, e) = sum(i, U(h, j, i) * X(h, i, e))", epilogue());
  text += fmt::format("{}\n", epilogue());
  text += writer.one_of({"Third(h, j, d) = sum(i, W(h, i, j) * A(h, i, d))",
                         "Third(h, i, d) = sum(j, U(h, j, i) * B(h, j, d))",
                         "Third(j) = sum({h, i}, W(h, i, j))",
                         "Third(h, j) = sum(i, W(h, i, j)) * sum(e, Columns(h, j, e))"});
  text += writer.one_of({"\noutput Rows, Columns, Third\n", "\noutput Third, Columns, Rows\n",
                         "\nNext(h) = sum({j, e}, Columns(h, j, e))\noutput Next, Rows, Third\n",
                         "\noutput Columns, Rows\n"});
  return with_fractions(parse(text), seed);
}

/// The gradients of the library's attention, or its forward pass with what it saves for them.
inline RandomProgram attention_gradient(std::uint64_t seed, DType type) {
  RouteWriter writer(seed);
  const Size queries("T", writer.one_of({1, 20, 33, 72})), depth("D", writer.one_of({12, 16, 32}));
  const Size keys = writer.one_of({true, false}) ? queries : Size("S", writer.one_of({17, 80}));
  const Expr heads = writer.one_of({1, 2});
  const Expr key_heads = writer.one_of({true, true, false}) ? heads : Expr(1);
  std::vector<Tensor> inputs = {input("Q", type, {heads, queries, depth}),
                                input("K", type, {key_heads, keys, depth}),
                                input("V", type, {key_heads, keys, depth})};
  AttentionOptions options{.causal = writer.one_of({true, false})};
  if (writer.one_of({true, false, false}))
    options.mask = inputs.emplace_back(input("M", writer.one_of({boolean, f32}), {queries, keys}));
  const Tensor result = attention(inputs[0], inputs[1], inputs[2], options);
  const Program program(inputs, {writer.one_of({true, false}) ? cast(type, result) : result});
  GradOptions wanted{.inputs = {"Q", "K", "V"}};
  if (writer.one_of({true, false, false})) wanted.inputs = {"V", "Q"};
  const int form = writer.one_of({0, 1, 1, 2});
  return with_fractions(form == 0   ? grad(program, wanted)
                        : form == 1 ? value_and_grad(program, wanted)
                                    : forward_and_backward(program, wanted).forward,
                        seed);
}

}  // namespace kiln::testing
