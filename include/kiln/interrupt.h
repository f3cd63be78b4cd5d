/// @file
/// Ending a loop that takes too long.
///
///     InterruptScope scope([&] { return cancelled.load(); });
///     solver({start}, {result});  // throws ErrorCode::interrupted once `cancelled` is set
#pragma once

#include <kiln/visibility.h>

#include <functional>

namespace kiln {

/// While one lives, each `iterate` that its thread runs, in a kernel or in the interpreter, calls
/// `interrupted` between steps, about every 10 ms. If that returns true, the call throws
/// ErrorCode::interrupted, and its outputs are unspecified. What it throws is passed on. Scopes
/// nest, and only the innermost counts.
class KILN_API InterruptScope {
 public:
  /// An empty function interrupts nothing.
  explicit InterruptScope(std::function<bool()> interrupted);
  /// The enclosing scope counts again.
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::function<bool()> interrupted_;
  const std::function<bool()>* outer_;
};

}  // namespace kiln
