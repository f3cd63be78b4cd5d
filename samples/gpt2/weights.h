// How weights are stored: as f32, or quantised.
#pragma once

#include <kiln/kiln.h>

#include <cstdint>
#include <string>
#include <vector>

#include "checkpoint.h"

namespace gpt2 {

enum class Precision : std::uint8_t {
  f32,
  /// With one scale for each column.
  int8,
  /// Two to a byte, with one scale for each 32 of a column.
  int4,
};

/// An array of the checkpoint.
struct Weight {
  std::string name;
  kiln::Dims shape;
  /// This and the next are for matrices.
  Precision precision = Precision::f32;
  /// Whether it is used as its transpose.
  bool transposed = false;
};

/// The weights that a program reads.
struct Weights {
  /// Declares the constant inputs that hold `weight`, and gives its values.
  kiln::Tensor operator()(const Weight& weight);

  std::vector<Weight> list;
  std::vector<kiln::Tensor> inputs;
};

/// Makes a matrix of floats into the two inputs that Weights declares for it: integers, and scales.
kiln::Program quantizer(Precision precision, bool transposed);

}  // namespace gpt2
