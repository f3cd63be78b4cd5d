/// @file
/// Reverse-mode differentiation, from program to program. See docs/gradients.md.
///
///     Program step = grad(loss, {.inputs = {W, "bias"}});
///
/// The gradient of a tensor X is called d_X, and has X's type and shape. The gradients of the
/// outputs, which the caller gives, are the *seeds*. A name that is taken gets `_2`, `_3`...
///
/// No output of these programs is in place. What cannot be differentiated, and a name that is not a
/// float argument of the program, throw ErrorCode::program.
#pragma once

#include <kiln/program.h>
#include <kiln/tensor.h>
#include <kiln/tensor_name.h>
#include <kiln/visibility.h>

#include <vector>

namespace kiln {

/// Which gradients to compute, and of what.
struct GradOptions {
  /// The inputs whose gradients are wanted, in this order. None means all that are floats.
  std::vector<TensorName> inputs = {};
  /// The outputs that get a seed, in this order. None means all that are floats.
  std::vector<TensorName> outputs = {};
};

/// A program that computes both the outputs and the gradients. Takes all of `program`'s inputs,
/// then the seeds. Gives all of its outputs, then the gradients.
KILN_API Program value_and_grad(const Program& program, const GradOptions& options = {});

/// A program that computes only the gradients. Takes all of `program`'s inputs, then the seeds.
/// Gives the gradients.
KILN_API Program grad(const Program& program, const GradOptions& options = {});

/// The gradients of the sum of `loss`'s elements, one for each of `inputs`. They are tensors like
/// any other, so one program can both compute a loss and take a step downhill.
KILN_API std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& inputs,
                                  Location where = Location::current());

/// The two programs that forward_and_backward() makes.
struct ForwardBackward {
  /// The forward pass. Takes all of the program's inputs. Gives all of its outputs, then the
  /// tensors that it saves.
  Program forward;
  /// The backward pass. Takes some of `forward`'s inputs and outputs, under the same names, then
  /// the seeds. Gives the gradients. It needs no size in its call's options that `forward` does
  /// not.
  Program backward;
};

/// Makes separate forward and backward passes, for seeds that are known only after the outputs are.
/// A minimum cut chooses what `forward` saves and what `backward` computes again, for the program's
/// declared sizes.
KILN_API ForwardBackward forward_and_backward(const Program& program,
                                              const GradOptions& options = {});

}  // namespace kiln
