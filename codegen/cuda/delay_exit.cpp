#include "codegen/cuda/delay_exit.h"

#include <pthread.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace kiln::cuda {
namespace {

struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  int inside = 0;
  /// The thread that is exiting, once there is one.
  std::thread::id closer;
};

Gate* gate = new Gate;
// The child has none of the threads that were inside.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { gate = new Gate; });

}  // namespace

DelayExit::DelayExit() {
  std::unique_lock lock(gate->mutex);
  gate->changed.wait(lock, [] {
    return gate->closer == std::thread::id() || gate->closer == std::this_thread::get_id();
  });
  ++gate->inside;
}

DelayExit::~DelayExit() {
  const std::scoped_lock lock(gate->mutex);
  --gate->inside;
  gate->changed.notify_all();
}

void stop_compiling() {
  std::unique_lock lock(gate->mutex);
  gate->closer = std::this_thread::get_id();
  gate->changed.wait(lock, [] { return gate->inside == 0; });
}

}  // namespace kiln::cuda
