// How a command describes itself. Each command's file holds its help, its options and its work.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/request.h"

namespace kiln::cli {

/// `--name`. Its `take` is called only if it is given, and throws UsageError for a bad value.
struct Option {
  enum class Kind : std::uint8_t { flag, single, repeated };

  Kind kind;
  /// Without the dashes. "output,o" adds the short form -o.
  std::string name;
  /// What the help calls the value, such as "PATH".
  std::string placeholder;
  std::string help;
  std::function<void(const std::vector<std::string>&)> take;
};

/// An option with no value, which sets `given`.
Option flag(std::string name, bool& given, std::string help);

/// An option that may be given once.
Option option(std::string name, std::string placeholder, std::string help,
              std::function<void(const std::string&)> take);

/// An option that may be given many times. `take` gets all of its values at once.
Option repeated_option(std::string name, std::string placeholder, std::string help,
                       std::function<void(const std::vector<std::string>&)> take);

/// A command that takes programs also takes those of kernel_options(), such as --size.
enum class Operands : std::uint8_t {
  none,
  program,
  programs,
  /// Any words, which the command checks itself. A program may be among them.
  words,
};

struct Command {
  std::string_view name;
  /// What follows the name in the line of usage.
  std::string_view synopsis;
  /// One line, with no full stop.
  std::string_view summary;
  std::string_view details;
  Operands operands = Operands::none;
  /// Those beyond what a Request holds. They write to settings that `run` keeps alive.
  std::vector<Option> options = {};
  /// Prints its result on standard output, or throws.
  std::function<void(const Request&)> run;
};

Command run_command();
Command tune_command();
Command bench_command();
Command explain_command();
Command export_command();
Command devices_command();
Command cache_command();

}  // namespace kiln::cli
