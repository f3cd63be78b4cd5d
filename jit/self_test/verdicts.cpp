#include "jit/self_test/verdicts.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include "cache/verdicts.h"
#include "codegen/cuda/driver_library.h"
#include "codegen/cuda/nvrtc.h"
#include "jit/self_test/client.h"
#include "runtime/cuda/gpu.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::jit {
namespace {

using Result = Verdict::Result;

/// The cache has this, or else the reason for the failure.
constexpr std::string_view kPassed = "passed";

// The driver tells only which CUDA it is for. Its own version ends the name of its file.
std::string driver_file() {
  Dl_info place = {};
  if (dladdr(dlsym(cuda::driver_library(), "cuInit"), &place) == 0) return "";
  std::error_code ignored;
  return std::filesystem::canonical(place.dli_fname, ignored).filename();
}

std::string subject_of(Device device) {
  const cuda::Properties gpu = cuda::properties(device.ordinal());
  static const std::string kSoftware =
      fmt::format("{} for CUDA {}, nvrtc {}", driver_file(), cuda::driver_version().value_or(0),
                  cuda::nvrtc_version());
  return fmt::format("{} with {} multiprocessors, {}", gpu.name, gpu.multiprocessors, kSoftware);
}

// The tests that this process has run, those with no result too, so that none is tried twice. Only
// a process that has started CUDA comes here, and its forked children cannot.
class OwnTests {
 public:
  std::optional<Verdict> find(const std::string& subject) {
    const std::lock_guard lock(mutex_);
    const auto found = verdicts_.find(subject);
    return found == verdicts_.end() ? std::nullopt : std::optional(found->second);
  }

  void set(const std::string& subject, const Verdict& verdict) {
    const std::lock_guard lock(mutex_);
    verdicts_.insert_or_assign(subject, verdict);
  }

  /// Held throughout a test. Compiles that need none do not wait for it.
  std::mutex testing;

 private:
  std::mutex mutex_;
  std::map<std::string, Verdict> verdicts_;
};

OwnTests& own_tests() {
  static auto& tests = *new OwnTests;
  return tests;
}

void keep(const Verdict& verdict, const std::string& subject,
          const std::optional<cache::Store>& store) {
  if (!store || verdict.result == Result::unknown) return;
  cache::put_verdict(*store, subject, verdict.result == Result::passed ? kPassed : verdict.reason);
}

Verdict test_and_keep(Device device, const std::optional<cache::Store>& store) {
  const Seconds start = steady_now();
  Verdict verdict = run_self_test(device);
  log_step(fmt::format("the self-test of TMA and wgmma on {} took {:.1f} s", to_string(device),
                       (steady_now() - start).count()));
  const std::string subject = subject_of(device);
  keep(verdict, subject, store);
  own_tests().set(subject, verdict);
  return verdict;
}

void warn_of(const Verdict& verdict, Device device) {
  const std::string gpu =
      fmt::format("{} ({})", to_string(device), cuda::properties(device.ordinal()).name);
  if (verdict.result == Result::failed) {
    warn(fmt::format(
        "TMA and wgmma failed their self-test on {}: {}. Kernels use mma.sync instead. Please "
        "report this. 'kiln devices --self-test' runs the test again",
        gpu, verdict.reason));
  } else if (verdict.result == Result::unknown) {
    warn(fmt::format(
        "the self-test of TMA and wgmma could not run on {}: {}. Kernels that this process "
        "compiles use mma.sync instead. Run 'kiln devices --self-test' with this cache while the "
        "GPU is free, or set KILN_WGMMA=1 to do without the test",
        gpu, verdict.reason));
  }
}

}  // namespace

std::optional<bool> wgmma_setting() {
  const char* const variable = std::getenv("KILN_WGMMA");
  const std::string_view value = variable != nullptr ? variable : "";
  if (value.empty()) return std::nullopt;
  if (value != "0" && value != "1") {
    fail(ErrorCode::argument,
         "KILN_WGMMA is '{}', but must be 0 to leave out TMA and wgmma, or 1 to use them untested",
         value);
  }
  return value == "1";
}

bool has_self_test(Device device) {
  return device.kind() == Device::Kind::cuda && cuda::properties(device.ordinal()).capability == 90;
}

std::optional<Verdict> known_verdict(Device device, const std::optional<cache::Store>& store) {
  const std::string subject = subject_of(device);
  if (const auto text = store ? cache::find_verdict(*store, subject) : std::nullopt)
    return *text == kPassed ? Verdict{Result::passed} : Verdict{Result::failed, *text};
  std::optional<Verdict> own = own_tests().find(subject);
  if (own) keep(*own, subject, store);
  return own;
}

Verdict verdict_for(Device device, const std::optional<cache::Store>& store) {
  if (auto known = known_verdict(device, store)) return std::move(*known);
  const std::lock_guard among_threads(own_tests().testing);
  std::optional<cache::SelfTestLock> among_processes;
  if (store) among_processes.emplace(*store, 2 * kSelfTestStartLimit);
  if (auto known = known_verdict(device, store)) return std::move(*known);
  Verdict verdict = test_and_keep(device, store);
  warn_of(verdict, device);
  return verdict;
}

Verdict retest(Device device, const std::optional<cache::Store>& store) {
  const std::lock_guard among_threads(own_tests().testing);
  return test_and_keep(device, store);
}

}  // namespace kiln::jit
