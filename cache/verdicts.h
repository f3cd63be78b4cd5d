// The verdicts of self-tests. They are rows of the table of object code, so the schema needs
// nothing new. Like code, they are good for one build, and never come from a file that others can
// write.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "cache/store.h"
#include "support/files.h"

namespace kiln::cache {

/// Stands in a verdict's row for a program's fingerprint.
inline constexpr std::string_view kVerdictMark = "self-test";

/// `subject` names all that was tested, but for this build of Kiln.
std::optional<std::string> find_verdict(const Store& store, const std::string& subject);
/// Returns whether it was stored.
bool put_verdict(const Store& store, const std::string& subject, std::string_view verdict);

/// Makes the processes that share a cache take turns, so that only the first runs a test. It is a
/// file beside the cache for as long as it is held. The worst that can come of doing without it is
/// a second test, so it does that if the cache cannot be written, or after waiting for `patience`.
class SelfTestLock {
 public:
  SelfTestLock(const Store& store, std::chrono::duration<double> patience);
  ~SelfTestLock();
  SelfTestLock(const SelfTestLock&) = delete;
  SelfTestLock& operator=(const SelfTestLock&) = delete;

 private:
  std::string path_;
  /// Open only if the lock is held.
  Descriptor file_;
};

}  // namespace kiln::cache
