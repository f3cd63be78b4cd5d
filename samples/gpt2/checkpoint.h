// A model as Hugging Face stores it: a folder with config.json, tokenizer.json and
// model.safetensors.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <string>

namespace gpt2 {

using Token = std::int64_t;

struct Config {
  std::int64_t vocabulary;
  /// The most tokens that a text may have.
  std::int64_t context;
  std::int64_t layers;
  std::int64_t heads;
  std::int64_t width;
  /// The width inside a feed-forward block.
  std::int64_t hidden;
  double epsilon;
};

class Checkpoint {
 public:
  /// Throws unless the configuration is one that this sample computes as transformers does.
  explicit Checkpoint(const std::string& folder);

  [[nodiscard]] const Config& config() const { return config_; }

  /// Such as "h.0.ln_1.weight", as f32. Throws if it has another shape.
  [[nodiscard]] kiln::Array weight(const std::string& name, const kiln::Dims& shape) const;

 private:
  Config config_;
  std::string path_;
  /// What the file has before each name.
  std::string prefix_;
};

}  // namespace gpt2
