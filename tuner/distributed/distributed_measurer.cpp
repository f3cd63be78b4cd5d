#include "tuner/distributed/distributed_measurer.h"

#include <algorithm>
#include <map>
#include <set>

#include "support/build_id.h"
#include "support/log.h"
#include "tuner/worker/protocol.h"

namespace kiln::tuner {
namespace {

/// It warns once for all the programs of a job.
void leave_out(int rank, std::string_view why) {
  static std::set<int> warned;
  if (warned.insert(rank).second) warn(fmt::format("rank {} stays idle: {}", rank, why));
}

std::string describe_mismatch(std::string_view theirs, std::string_view ours) {
  const auto summary = [](std::string_view hardware) {
    return hardware.substr(0, hardware.find('\n'));
  };
  if (summary(theirs) == summary(ours)) return "its features, caches or compiler are not rank 0's";
  return fmt::format("it has {}, but rank 0 has {}", summary(theirs), summary(ours));
}

}  // namespace

DistributedMeasurer::DistributedMeasurer(const Communicator& communicator, const Task& task,
                                         Device device)
    : communicator_(communicator), local_runner_(communicator) {
  Message open =
      Message::of(RemoteCommand::open, std::string(build_id()), device.kind(), device.ordinal());
  task.put_in(open);
  std::string ours;
  std::vector<std::string> timing_sites;
  for (int rank = -1; Message & reply : replies_to(to_everyone(open))) {
    ++rank;
    try {
      Message profile = answer_in(std::move(reply));
      const auto hardware = profile.take<std::string>();
      if (rank == 0) ours = hardware;
      if (hardware != ours) throw Error(ErrorCode::device, describe_mismatch(hardware, ours));

      // The last rank at a site times there, which spares rank 0 a copy of the data.
      const auto site = profile.take<std::string>();
      const std::size_t place = std::ranges::find(timing_sites, site) - timing_sites.begin();
      if (place == timing_sites.size()) timing_sites.push_back(site);
      timing_ranks_.resize(timing_sites.size());
      timing_ranks_[place] = rank;
      compile_ranks_.insert(compile_ranks_.end(), profile.take<int>(), rank);
    } catch (const Error& error) {
      if (rank == 0) throw;
      leave_out(rank, error.what());
    }
  }
  log_step(fmt::format("the ranks compile {} candidates at once, and time {}",
                       compile_ranks_.size(), timing_ranks_.size()));
}

DistributedMeasurer::~DistributedMeasurer() {
  replies_to(to_everyone(Message::of(RemoteCommand::close)));
}

void DistributedMeasurer::submit(int ticket, int part, const std::string& schedule) {
  queue_.push_back({ticket, part, schedule});
}

std::vector<CompileResult> DistributedMeasurer::collect(Timeouts timeouts) {
  std::map<int, std::vector<std::string>> schedules;
  std::map<int, std::vector<int>> parts;
  std::map<int, std::vector<int>> tickets;
  for (std::size_t place = 0; auto& [ticket, part, schedule] : std::exchange(queue_, {})) {
    const int rank = compile_ranks_[place++ % compile_ranks_.size()];
    tickets[rank].push_back(ticket);
    parts[rank].push_back(part);
    schedules[rank].push_back(std::move(schedule));
  }
  Requests requests;
  for (const auto& [rank, share] : schedules) {
    requests.emplace_back(rank, Message::of(RemoteCommand::compile, timeouts, parts[rank], share));
  }

  std::vector<CompileResult> all;
  for (std::size_t place = 0; Message & reply : replies_to(requests)) {
    Message objects = answer_in(std::move(reply));
    for (const int ticket : tickets[requests[place++].first]) {
      all.push_back(objects.take<bool>() ? CompileResult{ticket, objects.take<std::string>()}
                                         : CompileResult{ticket, "", Failure::take_from(objects)});
    }
  }
  // The most promising were proposed first.
  std::ranges::sort(all, {}, &CompileResult::ticket);
  return all;
}

Seconds DistributedMeasurer::prepare_whole(const std::vector<std::string_view>& defaults,
                                           Timeouts timeouts) {
  const Message request = Message::of(RemoteCommand::prepare_whole, defaults, timeouts);
  Seconds longest = {};
  for (Message& reply : replies_to(to_timing_ranks(request)))
    longest = std::max(longest, answer_in(std::move(reply)).take<Seconds>());
  return longest;
}

std::vector<double> DistributedMeasurer::time_wholes(std::span<const WholeCode> wholes,
                                                     const InterleaveOptions& options,
                                                     Timeouts timeouts) {
  Message request = Message::of(RemoteCommand::time_wholes);
  put_wholes(request, wholes);
  request.put(options, timeouts);
  return ask(timing_ranks_.front(), request).take<std::vector<double>>();
}

Seconds DistributedMeasurer::prepare(int part, std::string_view default_object, Timeouts timeouts) {
  const Requests requests =
      to_timing_ranks(Message::of(RemoteCommand::prepare, part, default_object, timeouts));
  std::vector<Seconds> times;
  for (Message& reply : replies_to(requests)) {
    times.push_back(answer_in(std::move(reply)).take<Seconds>());
  }
  return times.front();
}

std::vector<double> DistributedMeasurer::time_interleaved(
    int part, const std::vector<std::string_view>& objects, const InterleaveOptions& options,
    Timeouts timeouts) {
  return ask(timing_ranks_.front(),
             Message::of(RemoteCommand::time, part, objects, options, timeouts))
      .take<std::vector<double>>();
}

bool DistributedMeasurer::verify(int part, std::string_view object, Timeouts timeouts) {
  return ask(timing_ranks_.front(), Message::of(RemoteCommand::verify, part, object, timeouts))
      .take<bool>();
}

// No trial is stored before the first result, so the cache is not written while rank 0's host is
// timing.
void DistributedMeasurer::compare_all(std::span<const Comparison> comparisons,
                                      const OnResult& on_result) {
  Requests requests;
  for (const Comparison& comparison : comparisons) {
    requests.emplace_back(
        timing_ranks_.at(requests.size()),
        Message::of(RemoteCommand::compare, comparison.incumbent, comparison.incumbent_seconds,
                    comparison.candidate, comparison.timeouts, comparison.part));
  }
  std::exception_ptr error;
  exchange(requests, [&](std::size_t place, Message reply) {
    try {
      Message result = answer_in(std::move(reply));
      on_result(place, {result.take<Outcome>(), result.take<double>(), result.take<std::string>(),
                        result.take<Seconds>()});
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

void DistributedMeasurer::exchange(const Requests& requests,
                                   const std::function<void(std::size_t, Message)>& take) {
  for (const auto& [rank, request] : requests) {
    if (rank != 0) communicator_.send(rank, request.bytes());
  }
  for (std::size_t place = 0; const auto& [rank, request] : requests) {
    take(place++,
         rank == 0 ? local_runner_.reply_to(request) : Message(communicator_.receive(rank)));
  }
}

std::vector<Message> DistributedMeasurer::replies_to(const Requests& requests) {
  std::vector<Message> replies;
  exchange(requests, [&](std::size_t, Message reply) { replies.push_back(std::move(reply)); });
  return replies;
}

Message DistributedMeasurer::ask(int rank, const Message& request) {
  return answer_in(std::move(replies_to({{rank, request}}).front()));
}

DistributedMeasurer::Requests DistributedMeasurer::to_timing_ranks(const Message& request) const {
  Requests requests;
  for (const int rank : timing_ranks_) requests.emplace_back(rank, request);
  return requests;
}

DistributedMeasurer::Requests DistributedMeasurer::to_everyone(const Message& request) const {
  Requests requests;
  for (int rank = 0; rank < communicator_.size; ++rank) requests.emplace_back(rank, request);
  return requests;
}

}  // namespace kiln::tuner
