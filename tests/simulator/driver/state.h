// All that the driver knows, behind one lock.
#pragma once

#include <sys/types.h>

#include <deque>
#include <thread>

#include "tests/simulator/driver/api.h"
#include "tests/simulator/machine/launch.h"

namespace simulator {

// The first device's primary context. The others' follow it.
constexpr Handle kPrimaryContext = 0x10;

using Work = std::function<void()>;

// Work that has been queued. It runs only when the host waits for something that depends on it.
struct Task {
  Work work;
  std::vector<std::shared_ptr<Task>> after;
  bool done = false;
  bool polled = false;
  Word finished_at = 0;  // By the model's clock.
};

struct Graph {
  struct Node {
    Work work;
    std::vector<Handle> after;
    bool is_kernel;
  };
  std::map<Handle, Node> nodes;
  // Shared with the graph's instances, and their queued launches.
  std::vector<std::shared_ptr<void>> user_objects;
};

struct Capture {
  Handle graph;
  Handle origin;
  int mode = kGlobalCapture;
  std::thread::id thread = std::this_thread::get_id();
  bool invalidated = false;
  bool ended = false;
};

// Where a stream has got to, which is also what an event remembers.
struct Position {
  std::shared_ptr<Task> last;
  std::shared_ptr<Capture> capture;
  std::vector<Handle> last_nodes;

  bool capturing() const { return capture && !capture->ended; }
};

struct Stream : Position {
  bool blocking = true;
  Handle id = 0;
};

struct Event : Position {
  bool timed = true;
};

struct Function {
  std::shared_ptr<const Program> program;
  Word dynamic_shared_limit;
};

struct LoadedModule {
  std::map<std::string, Handle> functions;
  std::vector<DevicePointer> variables;
};

Handle new_handle();

// No handle is used twice, so a stale one is always refused.
template <class T>
struct Table : std::map<Handle, T> {
  Handle add(T item) { return this->emplace(new_handle(), std::move(item)).first->first; }

  T& get(Handle handle) {
    const auto found = this->find(handle);
    if (found == this->end()) throw Fault{kInvalidHandle};
    return found->second;
  }

  void remove(Handle handle) {
    if (!this->erase(handle)) throw Fault{kInvalidHandle};
  }
};

struct Process;

// One device, and its primary context.
struct State {
  State(Process& process, int ordinal) : process(process), ordinal(ordinal) {}

  Stream& stream(Handle handle);
  // Queues work, or adds it to the graph that the stream is capturing.
  void submit(Handle stream_handle, Work work, bool is_kernel = false);
  // These run queued work. A fault in it is thrown, and stays.
  void finish(const std::shared_ptr<Task>& task);
  void finish_stream(Handle handle);
  void finish_all();

  // Checks a launch against the limits, and takes a copy of its parameters.
  Work prepare_launch(const KernelNode& kernel);

  Process& process;
  const int ordinal;
  int context_users = 0;
  // The open file whose lock keeps other processes off an exclusive device, or -1.
  int exclusive_lock = -1;
  Status fault = kSuccess;

  Machine machine;
  Word clock = 0;

  std::vector<std::shared_ptr<Task>> queued;
  Table<Stream> streams;
  Table<Event> events;
  Table<LoadedModule> modules;
  Table<Function> functions;
};

struct Process {
  void read_environment();
  State& device(int ordinal);

  // For a call that a capture's mode may prohibit, which invalidates that capture.
  void check_unsafe(const char* function);

  pid_t id = 0;  // That called cuInit.
  std::string last_message;
  std::string counters_file;
  std::string exclusive_file;
  Counters totals;

  // There is always a first, and none is ever removed.
  std::deque<State> devices;
  int device_count = 0;
  std::vector<std::shared_ptr<Capture>> captures;
  Table<Graph> graphs;
  Table<Graph> executables;
  // Those that no graph has taken yet.
  Table<std::shared_ptr<void>> user_objects;
};

enum class Needs { kNothing, kInit, kContext };

// The body of every exported function: takes the lock, checks what the call needs, and turns a
// Fault into its status and a line on the standard error. `body` gets the current device, or else
// the first.
Status call(Needs needs, const std::function<void(State&)>& body);
inline Status call(const std::function<void(State&)>& body) { return call(Needs::kContext, body); }

inline void require(bool condition, Status otherwise = kInvalidValue) {
  if (!condition) throw Fault{otherwise};
}

template <class T>
T& output(T* pointer) {
  require(pointer);
  return *pointer;
}

}  // namespace simulator
