// The sample behind C functions, so that it can take turns with PyTorch in one process. sample.py
// is the other end. An exception ends the process, with its message.
#include <algorithm>

#include "samples/gpt2/model.h"
#include "samples/gpt2/tokenizer.h"

using namespace gpt2;

#pragma GCC visibility push(default)
extern "C" {

void* gpt2_load(const char* folder, int bits, int threads, double tuning) noexcept {
  const Precision precision = bits == 4   ? Precision::int4
                              : bits == 8 ? Precision::int8
                                          : Precision::f32;
  Loader loader(folder, {.precision = precision, .threads = threads, .tuning = Seconds(tuning)});
  return new Model(loader);
}

void gpt2_clear(void* model) noexcept { static_cast<Model*>(model)->clear(); }

/// Gives the likeliest token to follow.
Token gpt2_read(void* model, const Token* tokens, std::size_t count) noexcept {
  static_cast<Model*>(model)->read({tokens, count});
  return static_cast<Model*>(model)->likeliest();
}

const void* gpt2_logits(void* model) noexcept {
  return static_cast<Model*>(model)->logits().data();
}

void* gpt2_load_tokenizer(const char* folder) noexcept { return new Tokenizer(folder); }

/// `tokens` has room for one for each byte. Gives how many there are.
std::size_t gpt2_encode(void* tokenizer, const char* text, std::size_t bytes,
                        Token* tokens) noexcept {
  return std::ranges::copy(static_cast<Tokenizer*>(tokenizer)->encode({text, bytes}), tokens).out -
         tokens;
}
}
#pragma GCC visibility pop
