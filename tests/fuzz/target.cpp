#include "tests/fuzz/target.h"

#include <fmt/core.h>
#include <kiln/error.h>

#include <cstdint>
#include <cstdlib>

void kiln::fuzz::expect(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "Finding: {}\n", what);
  std::abort();
}

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    kiln::fuzz::read({reinterpret_cast<const char*>(data), size});
  } catch (const kiln::Error& error) {
    kiln::fuzz::expect(error.code() != kiln::ErrorCode::internal, error.what());
  }
  return 0;
}
