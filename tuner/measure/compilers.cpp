#include "tuner/measure/compilers.h"

#include <poll.h>

#include <csignal>

#include "jit/compile.h"
#include "tuner/measure/channel.h"

namespace kiln::tuner {

Compilers::Compilers(Assignment assignment, Device device, int count)
    : assignment_(std::move(assignment)), device_(device), slots_(count) {
  assignment_.examples.clear();
}

void Compilers::submit(int ticket, std::string schedule) {
  queue_.emplace_back(ticket, std::move(schedule));
  hand_out();
}

void Compilers::hand_out() {
  for (Slot& slot : slots_) {
    if (slot.ticket || queue_.empty()) continue;
    if (!slot.worker) slot.worker.emplace(assignment_, device_);
    slot.worker->post(Message::of(Command::compile, queue_.front().second));
    slot.ticket = queue_.front().first;
    slot.since = steady_now();
    queue_.pop_front();
  }
}

std::vector<Compiled> Compilers::collect(Limit limit, const Interrupted& interrupted) {
  const Seconds start = steady_now();
  std::vector<Compiled> done;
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
      std::optional<Compiled> compiled = take(*busy[i], sockets[i].revents != 0, limit.patience);
      if (compiled) done.push_back(std::move(*compiled));
    }
  } while (done.empty() && steady_now() - start < limit.left && !interrupted());
  hand_out();
  return done;
}

std::optional<Compiled> Compilers::take(Slot& slot, bool readable, Seconds patience) {
  Compiled compiled{.ticket = slot.ticket.value()};
  try {
    if (!readable) {
      slot.worker->check_memory();
      check_time(steady_now() - slot.since, {.patience = patience});
      return std::nullopt;
    }
    compiled.object = slot.worker->answer({.patience = patience}).take<std::string>();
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

std::vector<int> Compilers::cancel() {
  std::vector<int> tickets;
  for (Slot& slot : slots_) {
    if (!slot.ticket) continue;
    tickets.push_back(*std::exchange(slot.ticket, std::nullopt));
    slot.worker.reset();
  }
  for (const auto& [ticket, schedule] : std::exchange(queue_, {})) tickets.push_back(ticket);
  return tickets;
}

Compilers::Pause::Pause(Compilers& compilers) : compilers_(compilers) {
  for (Slot& slot : compilers_.slots_) {
    if (slot.ticket) slot.worker->process().signal(SIGSTOP);
  }
}

Compilers::Pause::~Pause() {
  for (Slot& slot : compilers_.slots_) {
    if (!slot.ticket) continue;
    slot.worker->process().signal(SIGCONT);
    slot.since += steady_now() - start_;
  }
}

}  // namespace kiln::tuner
