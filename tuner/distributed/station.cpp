#include "tuner/distributed/station.h"

#include <algorithm>
#include <thread>

#include "runtime/cpu/processors.h"
#include "runtime/cuda/gpu.h"
#include "runtime/registry.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::tuner {
namespace {

/// Ordinals do not tell: a batch system may show each rank its own GPU as number 0.
std::string place_on_bus(int gpu) {
  std::string place;
  for (const int domain_bus_or_slot : {50, 33, 34}) {
    int number = 0;
    cuda::driver().device_attribute(&number, static_cast<cuda::Attribute>(domain_bus_or_slot), gpu);
    place += fmt::format(":{:x}", number);
  }
  return place;
}

std::string hardware_of(Device device, const Assignment& assignment) {
  const runtime::Target target = runtime::find_target(device, assignment.target, assignment.tf32);
  target.require_runnable();
  return fmt::format("{} of {} threads on {}\n{}",
                     std::min(assignment.threads, runtime::available_threads()), assignment.threads,
                     target.chip, target.backend->signature());
}

}  // namespace

Message Station::reply_to(Message request) {
  return reply_with([&] { return answer(request); });
}

void Station::watch(const Interrupted& interrupted) {
  interrupted_ = interrupted;
  if (lab_ && interrupted_) lab_->watch(interrupted_);
}

void Station::serve() {
  for (;;) {
    Message request(world_.receive(0));
    if (request.bytes() == Message::of(Order::quit).bytes()) return;
    world_.send(0, reply_to(std::move(request)).bytes());
  }
}

Message Station::answer(Message& request) {
  switch (request.take<Order>()) {
    case Order::open: return open(request);
    case Order::compile: return compile(request);
    case Order::adopt: {
      const auto object = request.take<std::string_view>();
      return Message::of(lab_.value().adopt(object, request.take<Limit>()));
    }
    case Order::race: {
      const auto objects = request.take<std::vector<std::string_view>>();
      const auto options = request.take<RaceOptions>();
      return Message::of(lab_.value().race(objects, options, request.take<Limit>()));
    }
    case Order::verify: {
      const auto object = request.take<std::string_view>();
      return Message::of(lab_.value().verify(object, request.take<Limit>()));
    }
    case Order::bout: return bout(request);
    case Order::close: lab_.reset(); return {};
    default: internal_error("a rank got an unknown request");
  }
}

Message Station::open(Message& request) {
  if (request.take<std::string_view>() != build_id()) {
    fail(ErrorCode::io, "it has another build of Kiln");
  }
  find_worker();
  const bool on_gpu = request.take<Device::Kind>() == Device::Kind::cuda;
  const int first = request.take<int>();
  Assignment assignment = Assignment::take_from(request);

  const Device device =
      on_gpu ? Device::cuda((first + world_.host_rank) % std::max(cuda::gpu_count(), 1))
             : Device::cpu();
  const std::string hardware = hardware_of(device, assignment);
  const std::string bench =
      fmt::format("{}{}", world_.host, on_gpu ? place_on_bus(device.ordinal()) : "");
  const int share = static_cast<int>(std::thread::hardware_concurrency()) / world_.host_size;
  lab_.emplace(std::move(assignment), device, std::min(share, runtime::available_threads()));
  watch(interrupted_);
  return Message::of(hardware, bench, lab_->compilers());
}

Message Station::compile(Message& request) {
  const Seconds start = steady_now();
  const auto limit = request.take<Limit>();
  const auto schedules = request.take<std::vector<std::string>>();
  const Failure late(Outcome::unfinished, "the budget ran out");
  std::vector<Compiled> all(schedules.size(), {.failure = late});

  WorkerLab& lab = lab_.value();
  for (int ticket = 0; ticket < std::ssize(schedules); ++ticket)
    lab.submit(ticket, schedules[ticket]);
  for (bool any = true; any;) {
    any = false;
    for (Compiled& done : lab.collect({limit.patience, limit.left - (steady_now() - start)})) {
      all.at(done.ticket) = std::move(done);
      any = true;
    }
  }
  // What is still under way would disturb the timings of other ranks on this host.
  lab.cancel();
  log_step(fmt::format("rank {} compiled {} of the candidates", world_.rank, all.size()));

  Message reply;
  for (const Compiled& compiled : all) {
    reply.put(!compiled.failure);
    compiled.failure ? compiled.failure->put_in(reply) : reply.put(compiled.object);
  }
  return reply;
}

Message Station::bout(Message& request) {
  const Bout bout{request.take<std::string_view>(), request.take<double>(),
                  request.take<std::string_view>(), request.take<Limit>()};
  const Verdict verdict = hold(lab_.value(), bout);
  log_step(fmt::format("rank {} timed a candidate", world_.rank));
  return Message::of(verdict.outcome, verdict.ratio, verdict.message, verdict.checking);
}

}  // namespace kiln::tuner
