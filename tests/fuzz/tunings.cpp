// Exported tunings.
#include <kiln/error.h>

#include "cache/exchange.h"
#include "tests/fuzz/target.h"

void kiln::fuzz::read(std::string_view bytes) {
  const std::string text = cache::tunings_text(cache::parse_tunings(bytes, "given"));
  try {
    expect(cache::tunings_text(cache::parse_tunings(text, "written")) == text,
           "a second export differs");
  } catch (const Error& error) {
    expect(false, error.what());
  }
}
