#include "tuner/worker/client.h"

#include "runtime/registry.h"
#include "support/build_id.h"
#include "support/memory.h"
#include "support/worker/channel.h"
#include "support/worker/locate.h"
#include "tuner/worker/protocol.h"

namespace kiln::tuner {

WorkerClient::WorkerClient(Task task, Device device)
    : process_(find_worker()),
      memory_limit_(task.memory_limit != 0 ? task.memory_limit : total_memory() / 4 * 3) {
  task.memory_limit = memory_limit_;
  const auto environment = runtime::runtime_of(device).compiler_environment();
  Message start = Message::of(Command::start, std::string(build_id()), device.kind(),
                              device.ordinal(), environment.size());
  for (const auto& [name, value] : environment) start.put(name, value);
  task.put_in(start);
  post(start);
}

// If the worker has gone, answer() will say how.
void WorkerClient::post(const Message& request) { send(process_.socket(), request); }

Message WorkerClient::answer(Timeouts timeouts, const Interrupted& interrupted) {
  const Seconds start = steady_now();
  std::optional<Message> reply = receive(process_.socket(), [&] {
    check_memory();
    check_timeouts(steady_now() - start, timeouts);
    if (interrupted && interrupted()) throw Failure(Outcome::unfinished, "it was interrupted");
  });
  if (!reply) throw Failure(Outcome::crashed, fmt::format("it crashed ({})", process_.stop()));
  check_memory();
  return answer_in(std::move(*reply));
}

// A limit on address space would refuse the CUDA driver and the sanitizers, which reserve far more
// than they use.
void WorkerClient::check_memory() const {
  if (process_.resident_bytes() <= memory_limit_) return;
  throw Failure(Outcome::skipped,
                fmt::format("it needs more than the tuner's memory limit of {:.0f} MiB",
                            static_cast<double>(memory_limit_) / (1 << 20)),
                ErrorCode::resource);
}

}  // namespace kiln::tuner
