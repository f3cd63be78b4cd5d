// Random numbers, singly and as whole tensors.
#include <kiln/random.h>

#include <string>

#include "python/core/operations.h"

namespace kiln::python {
namespace {

template <typename Options>
void define(nb::module_& module, const char* name, const std::string& what,
            Expr (*one)(DType, const Operand&, const Operand&, const Operand&),
            Tensor (*all)(const Shape&, const TensorOperand&, const Options&)) {
  module.def(
      name,
      [one](DType type, const ExprLike& seed, const ExprLike& counter, const ExprLike& stream) {
        return one(type, {to_expr(seed), caller()}, to_expr(counter), to_expr(stream));
      },
      "type"_a.noconvert(), "seed"_a, "counter"_a, "stream"_a = 0);
  const std::string doc =
      what +
      "\n\nWith a type first, it is one number: a function of the integers `seed`, `counter` and "
      "`stream`, with the same bits on every device. With a shape first, it is a tensor, whose "
      "counters are its positions in row-major order.";
  module.def(
      name,
      [all](const ShapeLike& shape, const OperandLike& seed, DType type,
            const OperandLike& stream) {
        return all(to_shape(shape), to_operand(seed), {.type = type, .stream = to_operand(stream)});
      },
      "shape"_a, "seed"_a, nb::kw_only(), "type"_a = Options().type, "stream"_a = 0, doc.c_str());
}

}  // namespace

void bind_random(nb::module_& module) {
  define<RandomBitsOptions>(module, "random_bits",
                            "Random bits from Philox4x32-10, as `u32` or `u64`.", random_bits,
                            random_bits);
  define<RandomOptions>(module, "random_uniform",
                        "Random numbers, uniform in [0, 1), as `f32` or `f64`.", random_uniform,
                        random_uniform);
  define<RandomOptions>(module, "random_normal",
                        "Standard normal random numbers, as `f32` or `f64`.", random_normal,
                        random_normal);
  module.def(
      "dropout",
      [](const Tensor& x, double p, const OperandLike& seed, const OperandLike& stream) {
        return dropout(x, p, to_operand(seed), {.stream = to_operand(stream)});
      },
      "x"_a, "p"_a, "seed"_a, nb::kw_only(), "stream"_a = 0,
      "Makes each element 0 with probability `p`, and scales the others by `1 / (1 - p)`.\n\n"
      "An element is kept where `random_uniform(x.shape, seed, stream=stream)` is at least `p`.");
}

}  // namespace kiln::python
