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

void LocalMeasurer::submit(int ticket, int part, const std::string& schedule) {
  pool_.submit(ticket, part, schedule);
}

std::vector<CompileResult> LocalMeasurer::collect(Timeouts timeouts) {
  return pool_.collect(timeouts, interrupted_);
}

Seconds LocalMeasurer::prepare_whole(const std::vector<std::string_view>& defaults,
                                     Timeouts timeouts) {
  timeouts = ensure_runner(std::nullopt, timeouts);
  const Seconds start = now();
  ask(whole_preparation_.emplace(Message::of(Command::prepare_whole, defaults)), timeouts);
  return now() - start;
}

std::vector<double> LocalMeasurer::time_wholes(std::span<const WholeCode> wholes,
                                               const InterleaveOptions& options,
                                               Timeouts timeouts) {
  timeouts = ensure_runner(std::nullopt, timeouts);
  Message request = Message::of(Command::time_wholes);
  put_wholes(request, wholes);
  request.put(options);
  const CompilePool::Pause pause(pool_);
  return ask(request, timeouts).take<std::vector<double>>();
}

Seconds LocalMeasurer::prepare(int part, std::string_view default_object, Timeouts timeouts) {
  timeouts = ensure_runner(std::nullopt, timeouts);
  preparations_[part] = Message::of(Command::prepare, part, default_object);
  prepared_.insert(part);
  return ask(preparations_[part], timeouts).take<Seconds>();
}

std::vector<double> LocalMeasurer::time_interleaved(int part,
                                                    const std::vector<std::string_view>& objects,
                                                    const InterleaveOptions& options,
                                                    Timeouts timeouts) {
  timeouts = ensure_runner(part, timeouts);
  const CompilePool::Pause pause(pool_);
  return ask(Message::of(Command::time, part, objects, options), timeouts)
      .take<std::vector<double>>();
}

bool LocalMeasurer::verify(int part, std::string_view object, Timeouts timeouts) {
  timeouts = ensure_runner(part, timeouts);
  return ask(Message::of(Command::verify, part, object), timeouts).take<bool>();
}

Timeouts LocalMeasurer::ensure_runner(std::optional<int> part, Timeouts timeouts) {
  const Seconds start = steady_now();
  const auto left = [&] { return timeouts.budget - (steady_now() - start); };
  if (!runner_) {
    runner_.emplace(task_, device_);
    prepared_.clear();
    if (whole_preparation_) ask(*whole_preparation_, {.budget = left()});
  }
  if (part && prepared_.insert(*part).second) ask(preparations_.at(*part), {.budget = left()});
  return {timeouts.hang, left()};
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
