#include "support/log.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace kiln {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A closed standard error must not fail a compile, so the result of the write is not checked.
void show(const std::string& text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void warn(std::string_view message) { show(fmt::format("kiln: warning: {}\n", message)); }

void note(std::string_view message) { show(fmt::format("kiln: note: {}\n", message)); }

void log_step(std::string_view message) {
  static const std::string level = setting("KILN_LOG");
  if (!level.empty() && level != "0") show(fmt::format("kiln: {}\n", message));
}

void dump(std::string_view step, const std::function<std::string()>& text) {
  static const std::string steps = "," + setting("KILN_DUMP") + ",";
  if (steps == ",all," || steps.find(fmt::format(",{},", step)) != std::string::npos) {
    show(fmt::format("---- {} ----\n{}\n", step, text()));
  }
}

}  // namespace kiln
