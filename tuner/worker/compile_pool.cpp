#include "tuner/worker/compile_pool.h"

#include <poll.h>

#include <csignal>

#include "jit/compile.h"
#include "support/worker/channel.h"
#include "tuner/worker/protocol.h"

namespace kiln::tuner {

CompilePool::CompilePool(Task task, Device device, int count)
    : task_(std::move(task)), device_(device), slots_(count) {
  task_.examples.clear();
  task_.whole.reset();
}

void CompilePool::submit(int ticket, int part, const std::string& schedule) {
  queue_.emplace_back(ticket, Message::of(Command::compile, part, schedule));
  dispatch();
}

void CompilePool::dispatch() {
  for (Slot& slot : slots_) {
    if (slot.ticket || queue_.empty()) continue;
    if (!slot.worker) slot.worker.emplace(task_, device_);
    slot.worker->post(queue_.front().second);
    slot.ticket = queue_.front().first;
    slot.since = steady_now();
    queue_.pop_front();
  }
}

std::vector<CompileResult> CompilePool::collect(Timeouts timeouts, const Interrupted& interrupted) {
  const Seconds start = steady_now();
  std::vector<CompileResult> done;
  do {
    std::vector<Slot*> busy;
    std::vector<pollfd> sockets;
    for (Slot& slot : slots_) {
      if (!slot.ticket) continue;
      busy.push_back(&slot);
      sockets.push_back({.fd = slot.worker->process().socket(), .events = POLLIN, .revents = 0});
    }
    if (busy.empty()) break;
    poll(sockets.data(), sockets.size(), kWatchMilliseconds);
    for (std::size_t i = 0; i < busy.size(); ++i) {
      std::optional<CompileResult> compiled =
          take(*busy[i], sockets[i].revents != 0, timeouts.hang);
      if (compiled) done.push_back(std::move(*compiled));
    }
  } while (done.empty() && steady_now() - start < timeouts.budget && !interrupted());
  dispatch();
  return done;
}

std::optional<CompileResult> CompilePool::take(Slot& slot, bool readable, Seconds hang_timeout) {
  CompileResult compiled{.ticket = slot.ticket.value()};
  try {
    if (!readable) {
      slot.worker->check_memory();
      check_timeouts(steady_now() - slot.since, {.hang = hang_timeout});
      return std::nullopt;
    }
    compiled.object = slot.worker->answer({.hang = hang_timeout}).take<std::string>();
    jit::count_compile();
  } catch (const Failure& failure) {
    if (failure.code() != ErrorCode::schedule) slot.worker.reset();
    compiled.failure.emplace(
        failure.outcome(),
        fmt::format("{}{}", cache::is_fault(failure.outcome()) ? "while compiling, " : "",
                    failure.what()),
        failure.code());
  }
  slot.ticket.reset();
  return compiled;
}

std::vector<int> CompilePool::cancel() {
  std::vector<int> tickets;
  for (Slot& slot : slots_) {
    if (!slot.ticket) continue;
    tickets.push_back(*std::exchange(slot.ticket, std::nullopt));
    slot.worker.reset();
  }
  for (const auto& [ticket, request] : std::exchange(queue_, {})) tickets.push_back(ticket);
  return tickets;
}

CompilePool::Pause::Pause(CompilePool& pool) : pool_(pool) {
  for (Slot& slot : pool_.slots_) {
    if (slot.ticket) slot.worker->process().signal(SIGSTOP);
  }
}

CompilePool::Pause::~Pause() {
  for (Slot& slot : pool_.slots_) {
    if (!slot.ticket) continue;
    slot.worker->process().signal(SIGCONT);
    slot.since += steady_now() - start_;
  }
}

}  // namespace kiln::tuner
