#include "tests/gpt2/tiny_model.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>
#include <numeric>

namespace kiln::testing {
namespace {

using nlohmann::json;

std::string spelling_of(int byte) {
  const int code = byte <= 32                   ? 256 + byte
                   : byte >= 127 && byte <= 160 ? 289 + (byte - 127)
                   : byte == 173                ? 323
                                                : byte;
  if (code < 128) return {static_cast<char>(code)};
  return {static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 63))};
}

// What the last of the tokens sees. Each row is a token's query, key and value.
std::vector<double> attend(const std::vector<std::vector<double>>& rows) {
  constexpr int kWidth = TinyModel::kWidth, kDepth = kWidth / TinyModel::kHeads;
  std::vector<double> seen(kWidth);
  for (int first = 0; first < kWidth; first += kDepth) {
    double total = 0;
    for (const std::vector<double>& row : rows) {
      double score = 0;
      for (int d = first; d < first + kDepth; ++d) score += rows.back()[d] * row[kWidth + d];
      const double weight = std::exp(score / std::sqrt(kDepth));
      for (int d = first; d < first + kDepth; ++d) seen[d] += weight * row[2 * kWidth + d];
      total += weight;
    }
    for (int d = first; d < first + kDepth; ++d) seen[d] /= total;
  }
  return seen;
}

void add_to(std::vector<double>& x, const std::vector<double>& more) {
  std::ranges::transform(x, more, x.begin(), std::plus());
}

}  // namespace

std::string tokenizer_file(const std::vector<std::string>& merges) {
  json vocabulary = json::object();
  const auto add = [&](const std::string& token) { vocabulary.emplace(token, vocabulary.size()); };
  for (int byte = 0; byte < 256; ++byte) add(spelling_of(byte));
  for (std::string merge : merges) add(merge.erase(merge.find(' '), 1));
  add("<|endoftext|>");
  return json{{"model", {{"vocab", vocabulary}, {"merges", merges}}}}.dump();
}

TinyModel::TinyModel(int bits, const std::string& prefix) {
  const auto add_norm = [&](const std::string& name) {
    add_floats(name + ".weight", {kWidth}, 1);
    add_floats(name + ".bias", {kWidth});
  };
  const auto add_linear = [&](const std::string& name, int inputs, int outputs) {
    add_matrix(name + ".weight", inputs, outputs, bits, false);
    add_floats(name + ".bias", {outputs});
  };
  add_matrix("wte.weight", kWidth, kVocabulary, std::max(bits, 8), true);
  add_floats("wpe.weight", {kContext, kWidth});
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string block = "h." + std::to_string(layer);
    add_norm(block + ".ln_1");
    add_linear(block + ".attn.c_attn", kWidth, 3 * kWidth);
    add_linear(block + ".attn.c_proj", kWidth, kWidth);
    add_norm(block + ".ln_2");
    add_linear(block + ".mlp.c_fc", kWidth, kHidden);
    add_linear(block + ".mlp.c_proj", kHidden, kWidth);
  }
  add_norm("ln_f");

  write_weights(prefix);
  folder.write("tokenizer.json", tokenizer_file({}));
  const json config = {{"vocab_size", kVocabulary}, {"n_positions", kContext}, {"n_layer", kLayers},
                       {"n_head", kHeads},          {"n_embd", kWidth},        {"n_inner", kHidden},
                       {"layer_norm_epsilon", 1e-3}};
  folder.write("config.json", config.dump());
}

void TinyModel::add_floats(const std::string& name, const std::vector<int>& shape, float mean) {
  Weight& weight = weights_[name] = {shape};
  std::normal_distribution<float> normal(mean, 0.2F);
  for (int n = std::reduce(shape.begin(), shape.end(), 1, std::multiplies()); n > 0; --n)
    weight.used.push_back(weight.stored.emplace_back(normal(generator_)));
}

// Each group of inputs has a scale of its own, which one weight reaches exactly. The others miss
// their steps by too little for the rounding to be in doubt.
void TinyModel::add_matrix(const std::string& name, int inputs, int outputs, int bits,
                           bool transposed) {
  add_floats(name, {transposed ? outputs : inputs, transposed ? inputs : outputs});
  if (bits == 32) return;
  Weight& weight = weights_[name];
  const int group = bits == 8 ? inputs : 32, extreme = bits == 8 ? -127 : -8;
  std::uniform_int_distribution<int> step(extreme + 1, -extreme - 1);
  std::uniform_real_distribution<double> size(0.2, 0.4), miss(-0.4, 0.4);
  for (int output = 0; output < outputs; ++output) {
    for (int first = 0; first < inputs; first += group) {
      const double scale = size(generator_) / extreme * (generator_() % 2 == 0 ? 1 : -1);
      const int largest = first + static_cast<int>(generator_() % group);
      for (int input = first; input < first + group; ++input) {
        const int n = transposed ? output * inputs + input : input * outputs + output;
        weight.used[n] = scale * (input == largest ? extreme : step(generator_));
        weight.stored[n] =
            static_cast<float>(weight.used[n] + (input == largest ? 0 : scale * miss(generator_)));
      }
    }
  }
}

void TinyModel::write_weights(const std::string& prefix) const {
  json header;
  std::string data;
  for (const auto& [name, weight] : weights_) {
    const std::size_t begin = data.size();
    data.append(reinterpret_cast<const char*>(weight.stored.data()), weight.stored.size() * 4);
    header[prefix + name] = {
        {"dtype", "F32"}, {"shape", weight.shape}, {"data_offsets", {begin, data.size()}}};
  }
  const std::string text = header.dump();
  const std::uint64_t length = text.size();
  folder.write("model.safetensors",
               std::string(reinterpret_cast<const char*>(&length), 8) + text + data);
}

TinyModel::Row TinyModel::norm(const std::string& name, Row x) const {
  const double mean = std::reduce(x.begin(), x.end()) / kWidth;
  double variance = 0;
  for (const double value : x) variance += (value - mean) * (value - mean) / kWidth;
  const Row& gain = weights_.at(name + ".weight").used;
  for (int c = 0; c < kWidth; ++c) x[c] = (x[c] - mean) / std::sqrt(variance + 1e-3) * gain[c];
  add_to(x, weights_.at(name + ".bias").used);
  return x;
}

TinyModel::Row TinyModel::linear(const std::string& name, const Row& x) const {
  Row y = weights_.at(name + ".bias").used;
  const double* weight = weights_.at(name + ".weight").used.data();
  for (const double input : x) {
    for (double& output : y) output += input * *weight++;
  }
  return y;
}

std::vector<double> TinyModel::logits(std::span<const std::int64_t> tokens) const {
  const Weight &words = weights_.at("wte.weight"), &places = weights_.at("wpe.weight");
  std::vector<std::vector<Row>> history(kLayers);
  Row x(kWidth);
  for (std::size_t t = 0; t < tokens.size(); ++t) {
    for (int c = 0; c < kWidth; ++c)
      x[c] = words.stored[tokens[t] * kWidth + c] + places.used[t * kWidth + c];
    for (int layer = 0; layer < kLayers; ++layer) {
      const std::string block = "h." + std::to_string(layer);
      history[layer].push_back(linear(block + ".attn.c_attn", norm(block + ".ln_1", x)));
      add_to(x, linear(block + ".attn.c_proj", attend(history[layer])));
      Row hidden = linear(block + ".mlp.c_fc", norm(block + ".ln_2", x));
      for (double& h : hidden)
        h *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (h + 0.044715 * h * h * h))) / 2;
      add_to(x, linear(block + ".mlp.c_proj", hidden));
    }
  }
  x = norm("ln_f", x);
  Row logits;
  for (auto word = words.used.begin(); word != words.used.end(); word += kWidth)
    logits.push_back(std::inner_product(x.begin(), x.end(), word, 0.0));
  return logits;
}

}  // namespace kiln::testing
