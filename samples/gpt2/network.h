// GPT-2, as Kiln programs. Two sizes come with each call: T tokens are new, and P came before them.
#pragma once

#include <kiln/kiln.h>

#include <vector>

#include "checkpoint.h"
#include "weights.h"

namespace gpt2 {

/// A program, and what its constant inputs are to be bound to.
struct Part {
  kiln::Program program;
  std::vector<Weight> weights = {};
};

/// tokens[T] -> x[T, width]
Part embedding(const Config& config);

/// Updates x[T, width], keys[heads, context, width / heads] and values, all in place.
Part block(const Config& config, Precision precision);

/// x[width] -> logits[vocabulary]
Part output_layer(const Config& config, Precision precision);

/// logits[vocabulary] -> the likeliest token
kiln::Program greedy_choice(const Config& config);

/// logits[vocabulary], a temperature, a random number in [0, 1) -> a token
kiln::Program random_choice(const Config& config);

}  // namespace gpt2
