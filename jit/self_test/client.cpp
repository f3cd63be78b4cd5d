#include "jit/self_test/client.h"

#include <algorithm>
#include <optional>

#include "codegen/cuda/nvrtc.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/worker/channel.h"
#include "support/worker/locate.h"
#include "support/worker/process.h"

namespace kiln::jit {
namespace {

/// The wgmma kernels have hung after both this time and this many times that of the mma.sync ones,
/// which tells how busy the machine is.
constexpr Seconds kLeastHang = std::chrono::seconds(10);
constexpr double kHangFactor = 20;

struct Overdue : std::exception {};

// Nothing if it does not come in time. Waits are counted, and the clock is not read, so that a
// process that was suspended does not take that for a hang.
std::optional<Message> next_from(Process& worker, Seconds limit) {
  Seconds waited = {};
  try {
    std::optional<Message> message = receive(worker.socket(), [&] {
      waited += std::chrono::milliseconds(kWatchMilliseconds);
      if (waited > limit) throw Overdue();
    });
    // A GPU's fault comes as an error. This is more likely a lack of memory.
    if (!message) fail(ErrorCode::io, "kiln-worker ended early ({})", worker.stop());
    return message;
  } catch (const Overdue&) {
    return std::nullopt;
  }
}

}  // namespace

Verdict run_self_test(Device device) {
  try {
    Process worker(find_worker(), std::string(kSelfTestArgument));
    send(worker.socket(),
         Message::of(std::string(build_id()), device.ordinal(), cuda::nvrtc_file()));
    std::optional<Message> message = next_from(worker, kSelfTestStartLimit);
    if (!message) {
      return {.reason = fmt::format("kiln-worker was not ready after {:.0f} s",
                                    kSelfTestStartLimit.count())};
    }
    if (message->take<bool>()) return Verdict::take_from(*message);

    const Seconds limit = std::max(kLeastHang, kHangFactor * message->take<Seconds>());
    message = next_from(worker, limit);
    if (!message) {
      return {Verdict::Result::failed,
              fmt::format("a kernel did not finish in {:.0f} s", limit.count())};
    }
    expect(message->take<bool>(), "the self-test gave no verdict");
    return Verdict::take_from(*message);
  } catch (const Error& error) {
    return {.reason = error.what()};
  }
}

}  // namespace kiln::jit
