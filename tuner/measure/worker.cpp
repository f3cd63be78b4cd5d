#include "tuner/measure/worker.h"

#include "codegen/cuda/nvrtc.h"
#include "support/build_id.h"
#include "support/memory.h"
#include "tuner/measure/channel.h"

namespace kiln::tuner {

Worker::Worker(Assignment assignment, Device device)
    : process_(find_worker()),
      memory_limit_(assignment.memory_limit != 0 ? assignment.memory_limit
                                                 : total_memory() / 4 * 3) {
  assignment.memory_limit = memory_limit_;
  Message start =
      Message::of(Command::start, std::string(build_id()), device.kind(), device.ordinal(),
                  device == Device::cpu() ? std::string() : cuda::nvrtc_file());
  assignment.put_in(start);
  post(start);
}

// If the worker has gone, answer() will say how.
void Worker::post(const Message& request) { send(process_.socket(), request); }

Message Worker::answer(Limit limit, const Interrupted& interrupted) {
  const Seconds start = steady_now();
  std::optional<Message> reply = receive(process_.socket(), [&] {
    check_memory();
    check_time(steady_now() - start, limit);
    if (interrupted && interrupted()) throw Failure(Outcome::unfinished, "it was interrupted");
  });
  if (!reply) throw Failure(Outcome::crashed, fmt::format("it crashed ({})", process_.stop()));
  check_memory();
  return answer_in(std::move(*reply));
}

// A limit on address space would refuse the CUDA driver and the sanitizers, which reserve far more
// than they use.
void Worker::check_memory() const {
  if (process_.resident_bytes() <= memory_limit_) return;
  throw Failure(Outcome::skipped,
                fmt::format("it needs more than the tuner's memory limit of {:.0f} MiB",
                            static_cast<double>(memory_limit_) / (1 << 20)),
                ErrorCode::resource);
}

void check_time(Seconds spent, Limit limit) {
  if (spent > limit.patience) {
    throw Failure(Outcome::hung,
                  fmt::format("it did not finish in {:.3g} s", limit.patience.count()));
  }
  if (spent > limit.left) {
    throw Failure(Outcome::unfinished,
                  fmt::format("the budget ran out after {:.3g} s of it", spent.count()));
  }
}

}  // namespace kiln::tuner
