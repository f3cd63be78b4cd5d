// Streams and events. Work runs as late as the program allows, so a missing wait gives a wrong
// answer every time instead of now and then.

#include <utility>

#include "tests/simulator/driver/state.h"

namespace simulator {
namespace {

// What a capture cannot record spoils it.
void forbid_capture(const Position& position, Status status) {
  if (!position.capturing()) return;
  position.capture->invalidated = true;
  throw Fault{status};
}

// Polling must end, so the work is done, but only when it is asked after a second time.
void poll(State& state, const Position& position) {
  if (!position.last || position.last->done) return;
  require(std::exchange(position.last->polled, true), kNotReady);
  state.finish(position.last);
}

void join_capture(Stream& stream, const Event& event) {
  if (stream.capturing() && stream.capture != event.capture)
    forbid_capture(stream, kCaptureIsolation);
  if (!stream.capturing()) stream.last_nodes.clear();
  stream.capture = event.capture;
  stream.last_nodes.insert(stream.last_nodes.end(), event.last_nodes.begin(),
                           event.last_nodes.end());
}

}  // namespace

Stream& State::stream(Handle handle) {
  if (handle > kPerThreadStream) return streams.get(handle);
  if (handle != kPerThreadStream) return streams[kLegacyStream];
  thread_local const Handle own = new_handle();
  return streams[own];
}

void State::submit(Handle stream_handle, Work work, bool is_kernel) {
  Stream& target = stream(stream_handle);
  if (target.capturing()) {
    require(!target.capture->invalidated, kCaptureInvalidated);
    const Handle node = new_handle();
    process.graphs.get(target.capture->graph).nodes[node] = {std::move(work), target.last_nodes,
                                                             is_kernel};
    target.last_nodes = {node};
    return;
  }
  const auto task = std::make_shared<Task>(Task{std::move(work), {target.last}});
  // The legacy stream and the blocking streams wait for one another.
  const Stream& legacy = stream(kLegacyStream);
  if (&target == &legacy) {
    for (const auto& [handle, other] : streams) {
      if (!other.blocking) continue;
      forbid_capture(other, kCaptureImplicit);
      task->after.push_back(other.last);
    }
  } else if (target.blocking) {
    task->after.push_back(legacy.last);
  }
  queued.push_back(target.last = task);
}

void State::finish(const std::shared_ptr<Task>& task) {
  std::vector<std::shared_ptr<Task>> stack = {task};
  while (!stack.empty()) {
    const std::shared_ptr<Task> top = stack.back();
    if (top && !top->after.empty()) {
      stack.push_back(top->after.back());
      top->after.pop_back();
      continue;
    }
    stack.pop_back();
    if (!top || top->done) continue;
    try {
      if (top->work) top->work();
    } catch (const Fault& thrown) {
      fault = thrown.status;
      throw;
    }
    *top = {.done = true, .finished_at = clock};
  }
  std::erase_if(queued, [](const auto& other) { return other->done; });
}

void State::finish_stream(Handle handle) {
  forbid_capture(stream(handle), kCaptureUnsupported);
  process.check_unsafe("waiting for a stream");
  if (handle <= kLegacyStream) submit(handle, nullptr);
  finish(stream(handle).last);
}

void State::finish_all() {
  // The newest first, so that streams that nothing orders run in the unexpected order.
  finish(std::make_shared<Task>(Task{nullptr, queued}));
}

Status cuStreamCreate(Handle* stream, unsigned flags) {
  return call([&](State& state) {
    require(stream && flags <= kNonBlockingStream);
    *stream = state.streams.add({{}, flags != kNonBlockingStream});
  });
}

Status cuStreamDestroy_v2(Handle stream) {
  return call([&](State& state) {
    require(stream > kPerThreadStream, kInvalidHandle);
    const Stream ended = state.streams.get(stream);
    state.streams.remove(stream);
    // The legacy stream could no longer find this work to wait for it.
    if (ended.blocking) state.finish(ended.last);
  });
}

Status cuStreamSynchronize(Handle stream) {
  return call([&](State& state) { state.finish_stream(stream); });
}

Status cuStreamGetId(Handle stream, uint64_t* id) {
  return call([&](State& state) {
    Stream& asked = state.stream(stream);
    forbid_capture(asked, kCaptureUnsupported);
    if (asked.id == 0) asked.id = new_handle();
    output(id) = asked.id;
  });
}

Status cuStreamQuery(Handle stream) {
  return call([&](State& state) {
    forbid_capture(state.stream(stream), kCaptureUnsupported);
    state.process.check_unsafe("cuStreamQuery");
    poll(state, state.stream(stream));
  });
}

Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  return call([&](State& state) {
    require(flags == 0);
    const Event& awaited = state.events.get(event);
    Stream& waiting = state.stream(stream);
    if (awaited.capturing()) {
      if (stream <= kLegacyStream) forbid_capture(awaited, kCaptureImplicit);
      return join_capture(waiting, awaited);
    }
    if (!awaited.last) return;
    forbid_capture(waiting, kCaptureIsolation);
    state.submit(stream, nullptr);
    waiting.last->after.push_back(awaited.last);
  });
}

Status cuEventCreate(Handle* event, unsigned flags) {
  return call(
      [&](State& state) { output(event) = state.events.add({{}, !(flags & kUntimedEvent)}); });
}

Status cuEventDestroy_v2(Handle event) {
  return call([&](State& state) { state.events.remove(event); });
}

Status cuEventRecord(Handle event, Handle stream) {
  return call([&](State& state) {
    Position& recorded = state.events.get(event);
    if (!state.stream(stream).capturing()) state.submit(stream, nullptr);
    recorded = state.stream(stream);
    if (recorded.capturing()) recorded.last = nullptr;
  });
}

Status cuEventSynchronize(Handle event) {
  return call([&](State& state) {
    forbid_capture(state.events.get(event), kCapturedEvent);
    state.process.check_unsafe("cuEventSynchronize");
    state.finish(state.events.get(event).last);
  });
}

Status cuEventQuery(Handle event) {
  return call([&](State& state) {
    forbid_capture(state.events.get(event), kCapturedEvent);
    state.process.check_unsafe("cuEventQuery");
    poll(state, state.events.get(event));
  });
}

Status cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return call([&](State& state) {
    const auto time_of = [&](Handle handle) {
      const Event& event = state.events.get(handle);
      require(event.timed && event.last, kInvalidHandle);
      require(event.last->done, kNotReady);
      return static_cast<double>(event.last->finished_at);
    };
    output(milliseconds) = static_cast<float>((time_of(end) - time_of(start)) * 1e-6);
  });
}

Status cuEventElapsedTime_v2(float* milliseconds, Handle start, Handle end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace simulator
