#include "tuner/measure/worker_lab.h"

#include <algorithm>

#include "tuner/measure/channel.h"

namespace kiln::tuner {
namespace {

/// Timing is serial and takes about a third as long as compiling, so more would gain little, and
/// would compile more candidates whose starting point is outdated before their trial.
constexpr int kMostCompilers = 8;

}  // namespace

WorkerLab::WorkerLab(Assignment assignment, Device device, int cores)
    : assignment_(std::move(assignment)),
      device_(device),
      compilers_(assignment_, device, std::clamp(cores, 1, kMostCompilers)) {}

void WorkerLab::submit(int ticket, const std::string& schedule) {
  compilers_.submit(ticket, schedule);
}

std::vector<Compiled> WorkerLab::collect(Limit limit) {
  return compilers_.collect(limit, interrupted_);
}

Seconds WorkerLab::adopt(std::string_view default_object, Limit limit) {
  default_object_ = default_object;
  runner_.emplace(assignment_, device_);
  return ask(Message::of(Command::adopt, default_object), limit).take<Seconds>();
}

std::vector<double> WorkerLab::race(const std::vector<std::string_view>& objects,
                                    const RaceOptions& options, Limit limit) {
  limit = revive(limit);
  const Compilers::Pause pause(compilers_);
  return ask(Message::of(Command::race, objects, options), limit).take<std::vector<double>>();
}

bool WorkerLab::verify(std::string_view object, Limit limit) {
  limit = revive(limit);
  return ask(Message::of(Command::verify, object), limit).take<bool>();
}

Limit WorkerLab::revive(Limit limit) {
  if (runner_) return limit;
  const Seconds start = steady_now();
  runner_.emplace(assignment_, device_);
  ask(Message::of(Command::adopt, default_object_), {.left = limit.left});
  return {limit.patience, limit.left - (steady_now() - start)};
}

Message WorkerLab::ask(const Message& request, Limit limit) {
  try {
    runner_.value().post(request);
    return runner_->answer(limit, interrupted_);
  } catch (const Failure&) {
    // A candidate that went wrong may have damaged the data too.
    runner_.reset();
    throw;
  }
}

}  // namespace kiln::tuner
