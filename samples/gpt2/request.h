// The command line.
#pragma once

#include <random>
#include <string>

#include "loader.h"

namespace gpt2 {

struct Request {
  std::string folder;
  std::string prompt;
  Options options;
  int tokens = 64;
  float temperature = 0;
  unsigned seed = std::random_device()();
};

/// Ends the process after --help, or with status 2 after a mistake.
Request request_from(int argc, char** argv);

}  // namespace gpt2
