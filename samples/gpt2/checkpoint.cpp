#include "checkpoint.h"

#include <kiln/io.h>

#include "json_file.h"

namespace gpt2 {
namespace {

using nlohmann::json;

Config config_from(const json& file) {
  const json supported = {{"model_type", "gpt2"},
                          {"activation_function", "gelu_new"},
                          {"scale_attn_weights", true},
                          {"scale_attn_by_inverse_layer_idx", false},
                          {"tie_word_embeddings", true}};
  for (const auto& [key, value] : supported.items()) {
    if (file.value(key, value) == value) continue;
    throw std::runtime_error(key + " is " + file[key].dump() + ", but must be " + value.dump());
  }
  const auto count = [&](const std::string& key) {
    const json& value = file.at(key);
    if (value.is_number_integer() && value > 0 && value < 1 << 24) return value.get<std::int64_t>();
    throw std::runtime_error(key + " is " + value.dump() + ", but must be a count below 2^24");
  };
  const Config config{
      .vocabulary = count("vocab_size"),
      .context = count("n_positions"),
      .layers = count("n_layer"),
      .heads = count("n_head"),
      .width = count("n_embd"),
      .hidden = file.value("n_inner", json()).is_null() ? 4 * count("n_embd") : count("n_inner"),
      .epsilon = file.value("layer_norm_epsilon", 1e-5)};
  if (config.width % config.heads != 0) throw std::runtime_error("n_head must divide n_embd");
  return config;
}

}  // namespace

Checkpoint::Checkpoint(const std::string& folder)
    : config_(read_json(folder + "/config.json", config_from)),
      path_(folder + "/model.safetensors") {
  for (const kiln::StoredArray& array : kiln::list_arrays(path_)) {
    if (array.name.starts_with("transformer.")) prefix_ = "transformer.";
  }
}

kiln::Array Checkpoint::weight(const std::string& name, const kiln::Dims& shape) const {
  kiln::Array array = kiln::load_array(path_, {.type = kiln::f32, .name = prefix_ + name});
  if (array.shape() == shape) return array;
  throw std::runtime_error(path_ + ": " + name + " has shape " + to_string(array.shape()) +
                           ", but config.json makes it " + to_string(shape));
}

}  // namespace gpt2
