// The command line, run as a user runs it.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tests/common/scratch.h"

namespace kiln::testing {

struct Outcome {
  /// -1 if a signal ended the process.
  int status = -1;
  std::string out;
  std::string err;
};

/// Runs commands in `folder`, with a cache of the test's own. Arguments are read by the shell. A
/// test program that uses this must depend on the target kiln_cli.
class CommandLineTest : public ::testing::Test {
 protected:
  Outcome kiln(const std::string& arguments) const;

  /// Any command, in which `kiln` is this build's.
  Outcome shell(const std::string& command) const;

  /// Adds --json, and expects success, one line and nothing on standard error.
  nlohmann::json result_of(const std::string& arguments) const;

  /// Expects `status`, no output and `folder` left as it was. Returns standard error.
  std::string failure(int status, const std::string& arguments) const;

  /// Starts kiln in a process group of its own, with its standard output in `aside`'s file "out".
  /// `streams` holds more of the shell's redirections.
  pid_t start(const std::string& arguments, const std::string& streams) const;

  /// Waits for the end of a process.
  static int status_of(pid_t child);

  ScratchFolder folder;
  /// Holds the cache, "cache.db", and what commands print.
  ScratchFolder aside;

 private:
  pid_t start_shell(const std::string& command, const std::string& streams) const;
};

}  // namespace kiln::testing
