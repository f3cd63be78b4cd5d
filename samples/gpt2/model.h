// The network, bound to its weights, with the text that it has read so far.
#pragma once

#include <kiln/kiln.h>

#include <cstdint>
#include <span>
#include <vector>

#include "loader.h"

namespace gpt2 {

class Model {
 public:
  explicit Model(Loader& loader);

  /// Appends to the text, and predicts what follows. Throws if the context has no room.
  void read(std::span<const Token> tokens);
  /// How many more tokens can be read.
  [[nodiscard]] std::int64_t room() const { return config_.context - length_; }
  /// Forgets the text.
  void clear() { length_ = 0; }

  /// The prediction, on the device.
  [[nodiscard]] kiln::Buffer logits() const { return logits_; }
  [[nodiscard]] Token likeliest() const;
  /// `chance` is a random number in [0, 1).
  [[nodiscard]] Token draw(float temperature, float chance) const;

 private:
  struct Block {
    /// Many tokens at once are bound by arithmetic, and one by memory, so each has its own kernel.
    kiln::Kernel for_many, for_one;
    kiln::DeviceArray keys, values;
  };

  [[nodiscard]] Token choose(const kiln::Kernel& choice, kiln::Buffers inputs) const;

  Config config_;
  kiln::Device device_;
  kiln::Kernel embedding_, output_layer_, greedy_choice_, random_choice_;
  std::vector<Block> blocks_;
  kiln::DeviceArray tokens_, x_, logits_;
  std::int64_t length_ = 0;
};

}  // namespace gpt2
