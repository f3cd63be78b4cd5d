#include "model.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace gpt2 {
namespace {

using namespace kiln;

// The kernel packs the weights into memory of its own.
Kernel bound(const Kernel& kernel, const std::vector<DeviceArray>& weights) {
  return kernel.bind(std::vector<Buffer>(weights.begin(), weights.end()));
}

Kernel load_embedding(Loader& loader) {
  const Part part = embedding(loader.config());
  return bound(loader.compile(part.program, {{"T", 1}, {"P", 0}}), loader.load(part.weights));
}

Kernel load_output_layer(Loader& loader) {
  const Part part = output_layer(loader.config(), loader.options().precision);
  return bound(loader.tune(part.program), loader.load(part.weights));
}

}  // namespace

Model::Model(Loader& loader)
    : config_(loader.config()),
      device_(loader.options().device),
      embedding_(load_embedding(loader)),
      output_layer_(load_output_layer(loader)),
      greedy_choice_(loader.compile(greedy_choice(config_))),
      random_choice_(loader.compile(random_choice(config_))),
      tokens_(device_, i64, {config_.context}),
      x_(device_, f32, {config_.context, config_.width}),
      logits_(device_, f32, {config_.vocabulary}) {
  // All the blocks share these two kernels' code, and they are right for any lengths.
  const Part part = block(config_, loader.options().precision);
  const std::int64_t usual = std::max<std::int64_t>(config_.context / 4, 1);
  const Kernel for_many = loader.tune(part.program, {{"T", usual}, {"P", 0}});
  const Kernel for_one = loader.tune(part.program, {{"P", usual - 1}}, {{"T", 1}});

  const Dims cache = {config_.heads, config_.context, config_.width / config_.heads};
  for (int layer = 0; layer < config_.layers; ++layer) {
    const auto weights = loader.load(part.weights, "h." + std::to_string(layer) + ".");
    blocks_.push_back({bound(for_many, weights), bound(for_one, weights),
                       DeviceArray(device_, f32, cache), DeviceArray(device_, f32, cache)});
  }
}

void Model::read(std::span<const Token> tokens) {
  const std::int64_t count = std::ssize(tokens), width = config_.width;
  if (count == 0) return;
  if (count > room()) {
    throw std::runtime_error("the text has " + std::to_string(length_ + count) +
                             " tokens, but the model takes " + std::to_string(config_.context));
  }
  const BufferOptions there = {.device = device_};
  auto* const rows = static_cast<float*>(x_.data());
  const Buffer numbers(tokens_.data(), i64, {count}, there), x(rows, {count, width}, there);
  const CallOptions past = {.sizes = {{"P", length_}}};

  copy(tokens, numbers);
  embedding_({numbers}, {x}, past);
  for (Block& block : blocks_) {
    const Kernel& kernel = count == 1 ? block.for_one : block.for_many;
    kernel({x, block.keys, block.values}, {x, block.keys, block.values}, past);
  }
  output_layer_({Buffer(rows + (count - 1) * width, {width}, there)}, {logits_});
  length_ += count;
}

Token Model::likeliest() const { return choose(greedy_choice_, {logits_}); }

Token Model::draw(float temperature, float chance) const {
  const auto scalar = [&](float value) {
    return DeviceArray::copy_of(Buffer(&value, {}), device_);
  };
  return choose(random_choice_, {logits_, scalar(temperature), scalar(chance)});
}

Token Model::choose(const Kernel& choice, Buffers inputs) const {
  DeviceArray chosen(device_, i64, {});
  choice(inputs, {chosen});
  Token token = 0;
  copy(chosen, Buffer(&token, {}));
  return token;
}

}  // namespace gpt2
