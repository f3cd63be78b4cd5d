// What main() does, in kiln and in kiln-mpi.
#pragma once

#include <algorithm>
#include <csignal>
#include <iostream>
#include <new>
#include <string_view>

#include "cli/arguments.h"
#include "cli/request.h"

namespace kiln::cli {

// Editors find "file:line:column: " only at the start of a line.
inline bool starts_with_place(std::string_view message) {
  std::string_view head = message.substr(0, message.find(": "));
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t last = head.find_last_not_of("0123456789");
    if (last == std::string_view::npos || last + 1 == head.size() || head[last] != ':')
      return false;
    head = head.substr(0, last);
  }
  return true;
}

inline int fail_with(int status, std::string_view message) {
  std::cerr << (starts_with_place(message) ? "" : "kiln: ") << message << '\n';
  return status;
}

/// Returns the exit status.
inline int run_program(int argc, char** argv) {
  // A write past the file size limit should fail like any other, so that its file is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    dispatch({argv + std::min(argc, 1), argv + argc});
    return std::cout.flush() ? 0 : fail_with(1, "cannot write to standard output");
  } catch (const UsageError& error) {
    return fail_with(2, error.what());
  } catch (const std::bad_alloc&) {
    return fail_with(1, "out of memory");
  } catch (const std::exception& error) {
    return fail_with(1, error.what());
  }
}

}  // namespace kiln::cli
