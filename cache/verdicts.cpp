#include "cache/verdicts.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "support/build_id.h"
#include "support/timing.h"

namespace kiln::cache {
namespace {

BinaryKey key_of(const std::string& subject) {
  return {.fingerprint = std::string(kVerdictMark), .target = subject, .build = build_id()};
}

}  // namespace

std::optional<std::string> find_verdict(const Store& store, const std::string& subject) {
  return store.find_binary(key_of(subject));
}

bool put_verdict(const Store& store, const std::string& subject, std::string_view verdict) {
  return store.put_binary(key_of(subject), kVerdictMark, verdict);
}

SelfTestLock::SelfTestLock(const Store& store, std::chrono::duration<double> patience)
    : path_(store.path() + "-self-test") {
  // An empty write makes the cache's folder, and shows that a verdict could be stored.
  if (!store.put_stages({})) return;
  Descriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) return;
  const Seconds end = steady_now() + patience;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || steady_now() > end) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  file_ = std::move(file);
}

SelfTestLock::~SelfTestLock() {
  if (!file_) return;
  unlink(path_.c_str());
  // Closing would not do, if a child that was forked meanwhile has the file open too.
  flock(file_.get(), LOCK_UN);
}

}  // namespace kiln::cache
