#include "tuner/distributed/remote_runner.h"

#include <algorithm>
#include <thread>

#include "runtime/cpu/processors.h"
#include "runtime/registry.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/worker/locate.h"
#include "tuner/worker/protocol.h"

namespace kiln::tuner {
namespace {

std::string hardware_of(Device device, const Task& task) {
  const runtime::Target target = runtime::find_target(device, task.target, task.tf32);
  target.require_runnable();
  return fmt::format("{} of {} threads on {}\n{}",
                     std::min(task.threads, runtime::available_threads()), task.threads,
                     target.chip, target.backend->signature());
}

}  // namespace

Message RemoteRunner::reply_to(Message request) {
  return reply_with([&] { return answer(request); });
}

void RemoteRunner::watch(const Interrupted& interrupted) {
  interrupted_ = interrupted;
  if (measurer_ && interrupted_) measurer_->watch(interrupted_);
}

void RemoteRunner::serve() {
  for (;;) {
    Message request(communicator_.receive(0));
    if (request.bytes() == Message::of(RemoteCommand::quit).bytes()) return;
    communicator_.send(0, reply_to(std::move(request)).bytes());
  }
}

Message RemoteRunner::answer(Message& request) {
  switch (request.take<RemoteCommand>()) {
    case RemoteCommand::open: return open(request);
    case RemoteCommand::compile: return compile(request);
    case RemoteCommand::prepare_whole: {
      const auto defaults = request.take<std::vector<std::string_view>>();
      return Message::of(measurer_.value().prepare_whole(defaults, request.take<Timeouts>()));
    }
    case RemoteCommand::time_wholes: {
      const std::vector<WholeCode> wholes = take_wholes(request);
      const auto options = request.take<InterleaveOptions>();
      return Message::of(measurer_.value().time_wholes(wholes, options, request.take<Timeouts>()));
    }
    case RemoteCommand::prepare: {
      const int part = request.take<int>();
      const auto object = request.take<std::string_view>();
      return Message::of(measurer_.value().prepare(part, object, request.take<Timeouts>()));
    }
    case RemoteCommand::time: {
      const int part = request.take<int>();
      const auto objects = request.take<std::vector<std::string_view>>();
      const auto options = request.take<InterleaveOptions>();
      return Message::of(
          measurer_.value().time_interleaved(part, objects, options, request.take<Timeouts>()));
    }
    case RemoteCommand::verify: {
      const int part = request.take<int>();
      const auto object = request.take<std::string_view>();
      return Message::of(measurer_.value().verify(part, object, request.take<Timeouts>()));
    }
    case RemoteCommand::compare: return compare(request);
    case RemoteCommand::close: measurer_.reset(); return {};
    default: internal_error("a rank got an unknown request");
  }
}

Message RemoteRunner::open(Message& request) {
  if (request.take<std::string_view>() != build_id()) {
    fail(ErrorCode::io, "it has another build of Kiln");
  }
  find_worker();
  const runtime::DeviceRuntime& devices = runtime::runtime_of(request.take<Device::Kind>());
  const int first = request.take<int>();
  Task task = Task::take_from(request);

  const Device device =
      devices.device((first + communicator_.host_rank) % std::max(devices.device_count(), 1));
  const std::string hardware = hardware_of(device, task);
  // An ordinal would not do: a batch system may show each rank its own GPU as number 0.
  const std::string site = fmt::format("{} {}", communicator_.host, devices.bus_address(device));
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / communicator_.host_size;
  measurer_.emplace(std::move(task), device, std::min(share, runtime::available_threads()));
  watch(interrupted_);
  return Message::of(hardware, site, measurer_->compile_slots());
}

Message RemoteRunner::compile(Message& request) {
  const Seconds start = steady_now();
  const auto timeouts = request.take<Timeouts>();
  const auto parts = request.take<std::vector<int>>();
  const auto schedules = request.take<std::vector<std::string>>();
  const Failure late(Outcome::unfinished, "the budget ran out");
  std::vector<CompileResult> all(schedules.size(), {.failure = late});

  LocalMeasurer& measurer = measurer_.value();
  for (int ticket = 0; ticket < std::ssize(schedules); ++ticket)
    measurer.submit(ticket, parts[ticket], schedules[ticket]);
  for (bool any = true; any;) {
    any = false;
    for (CompileResult& done :
         measurer.collect({timeouts.hang, timeouts.budget - (steady_now() - start)})) {
      all.at(done.ticket) = std::move(done);
      any = true;
    }
  }
  // What is still under way would disturb the timings of other ranks on this host.
  measurer.cancel();
  log_step(fmt::format("rank {} compiled {} of the candidates", communicator_.rank, all.size()));

  Message reply;
  for (const CompileResult& compiled : all) {
    reply.put(!compiled.failure);
    compiled.failure ? compiled.failure->put_in(reply) : reply.put(compiled.object);
  }
  return reply;
}

Message RemoteRunner::compare(Message& request) {
  const Comparison comparison{request.take<std::string_view>(), request.take<double>(),
                              request.take<std::string_view>(), request.take<Timeouts>(),
                              request.take<int>()};
  const ComparisonResult result = tuner::compare(measurer_.value(), comparison);
  log_step(fmt::format("rank {} timed a candidate", communicator_.rank));
  return Message::of(result.outcome, result.ratio, result.message, result.verify_time);
}

}  // namespace kiln::tuner
