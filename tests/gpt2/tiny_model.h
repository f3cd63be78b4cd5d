// A random GPT-2 in a folder of Hugging Face files, and plain loops in double that say what it
// predicts. Nothing here uses Kiln or the sample.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tests/common/scratch.h"

namespace kiln::testing {

/// Token n is byte n. After those come the results of the merges in their order, and then
/// <|endoftext|>. A merge is "left right", with Ġ for a space and Ċ for a line feed.
std::string tokenizer_file(const std::vector<std::string>& merges);

class TinyModel {
 public:
  static constexpr int kVocabulary = 257, kContext = 40, kLayers = 2, kHeads = 4, kWidth = 64,
                       kHidden = 96;

  /// With 8 or 4 bits, each matrix is near to values that so many bits can hold, and logits() uses
  /// those. `prefix` goes before each weight's name.
  explicit TinyModel(int bits = 32, const std::string& prefix = {});

  /// For the token after these.
  [[nodiscard]] std::vector<double> logits(std::span<const std::int64_t> tokens) const;

  ScratchFolder folder;

 private:
  using Row = std::vector<double>;
  struct Weight {
    std::vector<int> shape;
    std::vector<float> stored;
    Row used;
  };

  void add_floats(const std::string& name, const std::vector<int>& shape, float mean = 0);
  void add_matrix(const std::string& name, int inputs, int outputs, int bits, bool transposed);
  void write_weights(const std::string& prefix) const;
  [[nodiscard]] Row norm(const std::string& name, Row x) const;
  [[nodiscard]] Row linear(const std::string& name, const Row& x) const;

  std::mt19937 generator_;
  std::map<std::string, Weight> weights_;
};

}  // namespace kiln::testing
