// The operands, and the options that several commands share.
#pragma once

#include <kiln/device.h>
#include <kiln/kernel.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace kiln::cli {

/// Wrong usage, which exits with 2. Every other error exits with 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Request {
  std::vector<std::string> operands;
  Device device = Device::cpu();
  int threads = 0;
  CacheOptions cache;
  bool json = false;

  Sizes sizes;
  std::optional<std::string> schedule;
  std::vector<std::string> strided;
  std::string target;
  bool tf32 = false;
  bool fast_math = false;
};

}  // namespace kiln::cli
