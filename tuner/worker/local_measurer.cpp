#include "tuner/worker/local_measurer.h"

#include <algorithm>

#include "tuner/worker/protocol.h"

namespace kiln::tuner {
namespace {

/// Timing is serial and takes about a third as long as compiling, so more would gain little, and
/// would compile more candidates whose starting point is outdated before their trial.
constexpr int kMostCompilers = 8;

}  // namespace

LocalMeasurer::LocalMeasurer(Task task, Device device, int cores)
    : task_(std::move(task)),
      device_(device),
      pool_(task_, device, std::clamp(cores, 1, kMostCompilers)) {}

void LocalMeasurer::submit(int ticket, const std::string& schedule) {
  pool_.submit(ticket, schedule);
}

std::vector<CompileResult> LocalMeasurer::collect(Timeouts timeouts) {
  return pool_.collect(timeouts, interrupted_);
}

Seconds LocalMeasurer::prepare(std::string_view default_object, Timeouts timeouts) {
  default_object_ = default_object;
  runner_.emplace(task_, device_);
  return ask(Message::of(Command::prepare, default_object), timeouts).take<Seconds>();
}

std::vector<double> LocalMeasurer::time_interleaved(const std::vector<std::string_view>& objects,
                                                    const InterleaveOptions& options,
                                                    Timeouts timeouts) {
  timeouts = ensure_runner(timeouts);
  const CompilePool::Pause pause(pool_);
  return ask(Message::of(Command::time, objects, options), timeouts).take<std::vector<double>>();
}

bool LocalMeasurer::verify(std::string_view object, Timeouts timeouts) {
  timeouts = ensure_runner(timeouts);
  return ask(Message::of(Command::verify, object), timeouts).take<bool>();
}

Timeouts LocalMeasurer::ensure_runner(Timeouts timeouts) {
  if (runner_) return timeouts;
  const Seconds start = steady_now();
  runner_.emplace(task_, device_);
  ask(Message::of(Command::prepare, default_object_), {.budget = timeouts.budget});
  return {timeouts.hang, timeouts.budget - (steady_now() - start)};
}

Message LocalMeasurer::ask(const Message& request, Timeouts timeouts) {
  try {
    runner_.value().post(request);
    return runner_->answer(timeouts, interrupted_);
  } catch (const Failure&) {
    // A candidate that went wrong may have damaged the data too.
    runner_.reset();
    throw;
  }
}

}  // namespace kiln::tuner
