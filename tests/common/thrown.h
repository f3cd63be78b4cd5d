// Checking the errors that Kiln throws.
#pragma once

#include <kiln/error.h>

#include <string>

namespace kiln::testing {

/// The message of the Error that `action` throws, if it has that code. Otherwise, text that says
/// what happened instead.
template <typename Action>
std::string thrown(ErrorCode code, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code) return error.what();
    return "an error with the wrong code, " + std::to_string(static_cast<int>(error.code()));
  }
  return "no error";
}

}  // namespace kiln::testing
