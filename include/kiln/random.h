/// @file
/// Counter-based random numbers, from Philox4x32-10. A number is a function of a seed, a counter
/// and a stream, with the same bits under every schedule and on every device. See docs/random.md.
#pragma once

#include <kiln/dtype.h>
#include <kiln/elementwise.h>
#include <kiln/expr.h>
#include <kiln/tensor.h>
#include <kiln/visibility.h>

namespace kiln {

// Single numbers. The seed, the counter and the stream are integers, taken as `u64`. The numbers of
// one seed and stream are independent of each other, and of those of any other seed or stream.

/// Random bits of type `u32` or `u64`.
KILN_API Expr random_bits(DType type, const Operand& seed, const Operand& counter,
                          const Operand& stream = 0);
/// A number of type `f32` or `f64`, uniform in [0, 1).
KILN_API Expr random_uniform(DType type, const Operand& seed, const Operand& counter,
                             const Operand& stream = 0);
/// A number of type `f32` or `f64` from the normal distribution with mean 0 and variance 1.
KILN_API Expr random_normal(DType type, const Operand& seed, const Operand& counter,
                            const Operand& stream = 0);

// Whole tensors. An element's counter is its position in row-major order. The seed and the stream
// are scalars or tensors of rank 0.

/// Options of random_bits() for a whole tensor.
struct RandomBitsOptions {
  /// `u32` or `u64`.
  DType type = u32;
  /// Tells apart the tensors that are drawn with one seed.
  TensorOperand stream = 0;
};

/// Options of random_uniform() and random_normal() for a whole tensor.
struct RandomOptions {
  /// `f32` or `f64`.
  DType type = f32;
  /// Tells apart the tensors that are drawn with one seed.
  TensorOperand stream = 0;
};

/// Options of dropout().
struct DropoutOptions {
  /// Tells apart the masks that are drawn with one seed.
  TensorOperand stream = 0;
};

/// A tensor of random bits.
KILN_API Tensor random_bits(const Shape& shape, const TensorOperand& seed,
                            const RandomBitsOptions& options = {});
/// A tensor of numbers that are uniform in [0, 1).
KILN_API Tensor random_uniform(const Shape& shape, const TensorOperand& seed,
                               const RandomOptions& options = {});
/// A tensor of numbers from the normal distribution with mean 0 and variance 1.
KILN_API Tensor random_normal(const Shape& shape, const TensorOperand& seed,
                              const RandomOptions& options = {});

/// Makes each element of a float tensor 0 with probability `p`, and scales the others by
/// `1 / (1 - p)`. The result has the type of `x`.
KILN_API Tensor dropout(const Tensor& x, double p, const TensorOperand& seed,
                        const DropoutOptions& options = {});

}  // namespace kiln
