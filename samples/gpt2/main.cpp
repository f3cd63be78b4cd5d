// Continues a text with GPT-2. README.md has the tour.
#include <chrono>
#include <cstdio>
#include <iostream>
#include <random>
#include <utility>

#include "model.h"
#include "request.h"
#include "tokenizer.h"

namespace {

using namespace gpt2;
using Clock = std::chrono::steady_clock;

// In milliseconds. The next lap starts now.
double lap(Clock::time_point& start) {
  const Clock::time_point earlier = std::exchange(start, Clock::now());
  return Seconds(start - earlier).count() * 1000;
}

void generate(const Request& request) {
  Clock::time_point start = Clock::now();
  Loader loader(request.folder, request.options);
  Model model(loader);
  const Tokenizer tokenizer(request.folder);
  std::vector<Token> prompt = tokenizer.encode(request.prompt);
  if (prompt.empty()) prompt = {tokenizer.end_of_text()};
  const double starting = lap(start);

  model.read(prompt);
  kiln::synchronize(request.options.device);
  const double reading = lap(start);

  std::cout << request.prompt;
  std::mt19937 generator(request.seed);
  std::uniform_real_distribution<float> chance;
  int written = 0;
  while (written < request.tokens) {
    const Token token = request.temperature > 0 ? model.draw(request.temperature, chance(generator))
                                                : model.likeliest();
    if (token == tokenizer.end_of_text()) break;
    std::cout << tokenizer.bytes_of(token) << std::flush;
    if (++written == request.tokens || model.room() == 0) break;
    model.read({&token, 1});
  }
  std::cout << std::endl;
  std::fprintf(stderr, "Started in %.0f ms, and compiled %d kernels. ", starting,
               loader.compiled());
  std::fprintf(stderr, "Read %zu tokens in %.0f ms, and wrote %d in %.0f ms.\n", prompt.size(),
               reading, written, lap(start));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    generate(request_from(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "gpt2: " << error.what() << '\n';
    return 1;
  }
}
