#include "network.h"

namespace gpt2 {
namespace {

using namespace kiln;

// The layers that have weights, under the names that the checkpoint gives them.
struct Layers {
  Tensor norm(const std::string& name, const Tensor& x) {
    return layer_norm(x, {.weight = weights({name + ".weight", {config.width}}),
                          .bias = weights({name + ".bias", {config.width}}),
                          .eps = config.epsilon});
  }

  Tensor linear(const std::string& name, const Tensor& x, std::int64_t from, std::int64_t to) {
    const Tensor product = matmul(x, weights({name + ".weight", {from, to}, precision}));
    return product + weights({name + ".bias", {to}});
  }

  Part part(std::vector<Tensor> inputs, const std::vector<Tensor>& outputs,
            const ProgramOptions& options = {}) const {
    inputs.insert(inputs.end(), weights.inputs.begin(), weights.inputs.end());
    return {Program(inputs, outputs, options), weights.list};
  }

  const Config& config;
  Precision precision = Precision::f32;
  Weights weights = {};
};

}  // namespace

Part embedding(const Config& config) {
  Layers layers{config};
  const Size T("T"), P("P");
  const Tensor tokens = input("tokens", i64, {T});
  const Tensor words = layers.weights({"wte.weight", {config.vocabulary, config.width}});
  const Tensor places = layers.weights({"wpe.weight", {config.context, config.width}});

  const Index t("t", T), c("c", config.width);
  Tensor x("x");
  x(t, c) = words(tokens(t), c) + places(P + t, c);
  return layers.part({tokens}, {x});
}

Part block(const Config& config, Precision precision) {
  Layers layers{config, precision};
  const std::int64_t width = config.width, depth = width / config.heads;
  const Size T("T"), P("P");
  const Tensor x = input("x", f32, {T, width});
  const Tensor old_keys = input("old_keys", f32, {config.heads, config.context, depth});
  const Tensor old_values = input("old_values", f32, old_keys.shape());

  const Index h("h", config.heads), t("t", T), d("d", depth);
  const Tensor qkv = layers.linear("attn.c_attn", layers.norm("ln_1", x), width, 3 * width);
  Tensor queries("queries");
  queries(h, t, d) = qkv(t, h * depth + d);
  const Tensor keys = scatter(old_keys, {h, P + t, d}, qkv(t, width + h * depth + d));
  const Tensor values = scatter(old_values, {h, P + t, d}, qkv(t, 2 * width + h * depth + d));

  const std::vector<Slice> filled = {{}, {0, P + T}};
  Tensor seen = attention(queries, slice(keys, filled), slice(values, filled), {.causal = true});
  seen = reshape(transpose(seen, {1, 0, 2}), {T, width});
  const Tensor y = x + layers.linear("attn.c_proj", seen, width, width);

  const Tensor hidden = layers.linear("mlp.c_fc", layers.norm("ln_2", y), width, config.hidden);
  const Tensor z = y + layers.linear("mlp.c_proj", gelu_tanh(hidden), config.hidden, width);
  return layers.part({x, old_keys, old_values},
                     {z.named("z"), keys.named("keys"), values.named("values")},
                     {.in_place = {{z, x}, {keys, old_keys}, {values, old_values}}});
}

Part output_layer(const Config& config, Precision precision) {
  Layers layers{config};
  const Tensor x = input("x", f32, {config.width});
  // GPT-2 needs 8 bits here: with 4, its perplexity is 17 times what it should be.
  if (precision == Precision::int4) precision = Precision::int8;
  const Tensor words = layers.weights({.name = "wte.weight",
                                       .shape = {config.vocabulary, config.width},
                                       .precision = precision,
                                       .transposed = true});
  return layers.part({x}, {matmul(layers.norm("ln_f", x), words).named("logits")});
}

Program greedy_choice(const Config& config) {
  const Tensor logits = input("logits", f32, {config.vocabulary});
  return {{logits}, {argmax(logits).named("token")}};
}

Program random_choice(const Config& config) {
  const Tensor logits = input("logits", f32, {config.vocabulary});
  const Tensor temperature = input("temperature", f32, {}), chance = input("chance", f32, {});
  const Tensor totals = cumsum(exp((logits - amax(logits)) / temperature));
  const Tensor token = argmax(totals > chance * totals(config.vocabulary - 1));
  return {{logits, temperature, chance}, {token.named("token")}};
}

}  // namespace gpt2
