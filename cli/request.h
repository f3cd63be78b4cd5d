// What the command line asks for.
#pragma once

#include <kiln/device.h>
#include <kiln/kernel.h>

#include <chrono>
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

/// NAME=PATH
struct NamedFile {
  std::string name;
  std::string path;
};

struct Request {
  /// The programs, or for `cache` its action.
  std::vector<std::string> operands;
  Device device = Device::cpu();
  int threads = 0;
  std::string cache;
  bool json = false;

  Sizes sizes;
  std::optional<std::string> schedule;
  std::string target;
  bool tf32 = false;

  std::vector<NamedFile> inputs;
  std::vector<NamedFile> outputs;

  /// Set if there is tuning to do.
  std::optional<std::chrono::duration<double>> budget;
  bool retune = false;

  bool llvm = false;
  bool assembly = false;
};

using Handler = void (*)(const Request& request);

struct Invocation {
  /// Null if the arguments asked only for help or the version, which has been printed.
  Handler handler = nullptr;
  Request request = {};
};

/// `arguments` are those after the program's name. Throws UsageError.
Invocation parse_arguments(const std::vector<std::string>& arguments);

}  // namespace kiln::cli
