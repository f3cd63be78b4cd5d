#include "tuner/distributed/shared_lab.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/build_id.h"
#include "support/log.h"

namespace kiln::tuner {
namespace {

/// It warns once for all the programs of a job.
void leave_out(int rank, std::string_view why) {
  static std::set<int> warned;
  if (warned.insert(rank).second) warn(fmt::format("rank {} stays idle: {}", rank, why));
}

std::string unlikeness(std::string_view theirs, std::string_view ours) {
  const auto summary = [](std::string_view hardware) {
    return hardware.substr(0, hardware.find('\n'));
  };
  if (summary(theirs) == summary(ours)) return "its features, caches or compiler are not rank 0's";
  return fmt::format("it has {}, but rank 0 has {}", summary(theirs), summary(ours));
}

}  // namespace

int share_among(const World& world, const std::function<int(const Means&)>& lead,
                const Interrupted& interrupted) {
  if (world.rank != 0) {
    Station station(world);
    station.watch(interrupted);
    station.serve();
    return 0;
  }
  const int status = lead({.lab = [&](const Assignment& assignment, Device device) {
    return std::make_unique<SharedLab>(world, assignment, device);
  }});
  for (int rank = 1; rank < world.size; ++rank) world.send(rank, Message::of(Order::quit).bytes());
  return status;
}

SharedLab::SharedLab(const World& world, const Assignment& assignment, Device device)
    : world_(world), own_(world) {
  Message open = Message::of(Order::open, std::string(build_id()), device.kind(), device.ordinal());
  assignment.put_in(open);
  std::string ours;
  std::vector<std::string> benches;
  for (int rank = -1; Message & reply : replies_to(to_everyone(open))) {
    ++rank;
    try {
      Message profile = answer_in(std::move(reply));
      const auto hardware = profile.take<std::string>();
      if (rank == 0) ours = hardware;
      if (hardware != ours) throw Error(ErrorCode::device, unlikeness(hardware, ours));

      // The last rank at a bench times there, which spares rank 0 a copy of the data.
      const auto bench = profile.take<std::string>();
      const std::size_t place = std::ranges::find(benches, bench) - benches.begin();
      if (place == benches.size()) benches.push_back(bench);
      timers_.resize(benches.size());
      timers_[place] = rank;
      compilers_.insert(compilers_.end(), profile.take<int>(), rank);
    } catch (const Error& error) {
      if (rank == 0) throw;
      leave_out(rank, error.what());
    }
  }
  log_step(fmt::format("the ranks compile {} candidates at once, and time {}", compilers_.size(),
                       timers_.size()));
}

SharedLab::~SharedLab() { replies_to(to_everyone(Message::of(Order::close))); }

void SharedLab::submit(int ticket, const std::string& schedule) {
  queue_.emplace_back(ticket, schedule);
}

std::vector<Compiled> SharedLab::collect(Limit limit) {
  std::map<int, std::vector<std::string>> schedules;
  std::map<int, std::vector<int>> tickets;
  for (std::size_t place = 0; auto& [ticket, schedule] : std::exchange(queue_, {})) {
    const int rank = compilers_[place++ % compilers_.size()];
    tickets[rank].push_back(ticket);
    schedules[rank].push_back(std::move(schedule));
  }
  Requests requests;
  for (const auto& [rank, share] : schedules) {
    requests.emplace_back(rank, Message::of(Order::compile, limit, share));
  }

  std::vector<Compiled> all;
  for (std::size_t place = 0; Message & reply : replies_to(requests)) {
    Message objects = answer_in(std::move(reply));
    for (const int ticket : tickets[requests[place++].first]) {
      all.push_back(objects.take<bool>() ? Compiled{ticket, objects.take<std::string>()}
                                         : Compiled{ticket, "", Failure::take_from(objects)});
    }
  }
  // They were proposed in order of promise.
  std::ranges::sort(all, {}, &Compiled::ticket);
  return all;
}

tuner::Seconds SharedLab::adopt(std::string_view default_object, Limit limit) {
  Requests requests;
  for (const int rank : timers_)
    requests.emplace_back(rank, Message::of(Order::adopt, default_object, limit));
  std::vector<Seconds> times;
  for (Message& reply : replies_to(requests)) {
    times.push_back(answer_in(std::move(reply)).take<Seconds>());
  }
  return times.front();
}

std::vector<double> SharedLab::race(const std::vector<std::string_view>& objects,
                                    const RaceOptions& options, Limit limit) {
  return ask(timers_.front(), Message::of(Order::race, objects, options, limit))
      .take<std::vector<double>>();
}

bool SharedLab::verify(std::string_view object, Limit limit) {
  return ask(timers_.front(), Message::of(Order::verify, object, limit)).take<bool>();
}

// Storing a trial waits for the first verdict, which is when rank 0's own host has done timing.
void SharedLab::judge(std::span<const Bout> bouts, const Announce& announce) {
  Requests requests;
  for (const Bout& bout : bouts) {
    requests.emplace_back(
        timers_.at(requests.size()),
        Message::of(Order::bout, bout.leader, bout.leader_seconds, bout.challenger, bout.limit));
  }
  std::exception_ptr error;
  exchange(requests, [&](std::size_t place, Message reply) {
    try {
      Message verdict = answer_in(std::move(reply));
      announce(place, {verdict.take<Outcome>(), verdict.take<double>(), verdict.take<std::string>(),
                       verdict.take<Seconds>()});
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

void SharedLab::exchange(const Requests& requests,
                         const std::function<void(std::size_t, Message)>& take) {
  for (const auto& [rank, request] : requests) {
    if (rank != 0) world_.send(rank, request.bytes());
  }
  for (std::size_t place = 0; const auto& [rank, request] : requests) {
    take(place++, rank == 0 ? own_.reply_to(request) : Message(world_.receive(rank)));
  }
}

std::vector<Message> SharedLab::replies_to(const Requests& requests) {
  std::vector<Message> replies;
  exchange(requests, [&](std::size_t, Message reply) { replies.push_back(std::move(reply)); });
  return replies;
}

Message SharedLab::ask(int rank, const Message& request) {
  return answer_in(std::move(replies_to({{rank, request}}).front()));
}

SharedLab::Requests SharedLab::to_everyone(const Message& request) const {
  Requests requests;
  for (int rank = 0; rank < world_.size; ++rank) requests.emplace_back(rank, request);
  return requests;
}

}  // namespace kiln::tuner
