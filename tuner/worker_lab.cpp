#include "tuner/worker_lab.h"

#include <kiln/device_array.h>
#include <kiln/program.h>

#include "jit/compile.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "tuner/workload.h"

namespace kiln::tuner {

WorkerLab::WorkerLab(const Program& program, const schedules::Problem& problem,
                     const LabOptions& options)
    : worker_(find_worker()) {
  Message& start = preamble_.emplace_back(Message::of(
      Command::start, std::string(build_id()), program.to_text(), ir::fingerprint(*problem.program),
      problem.fixed, problem.typical, problem.strided, problem.machine.threads,
      options.device.kind(), options.device.ordinal(), options.target,
      problem.machine.gpu && problem.machine.gpu->tf32, options.work, options.examples.size()));
  for (const Buffer& example : options.examples) {
    Array dense(example.type(), example.shape());
    copy(example, dense);
    start.put(std::string_view(static_cast<const char*>(dense.data()), bytes_of(dense).size()));
  }
}

std::string WorkerLab::compile(const std::string& schedule, Seconds limit) {
  auto object = ask(Message::of(Command::compile, schedule), limit).take<std::string>();
  jit::count_compile();
  return object;
}

void WorkerLab::adopt(std::string_view default_object) {
  Message request = Message::of(Command::adopt, default_object);
  ask(request, kNoLimit);
  preamble_.push_back(std::move(request));
}

std::vector<double> WorkerLab::race(const std::vector<std::string_view>& objects,
                                    const RaceOptions& options, Seconds limit) {
  return ask(Message::of(Command::race, objects, options), limit).take<std::vector<double>>();
}

bool WorkerLab::verify(std::string_view object, Seconds limit) {
  return ask(Message::of(Command::verify, object), limit).take<bool>();
}

Message WorkerLab::ask(const Message& request, Seconds limit) {
  try {
    if (!process_) {
      process_.emplace(worker_);
      for (const Message& earlier : preamble_) exchange(earlier, kNoLimit);
    }
    return exchange(request, limit);
  } catch (const Error& error) {
    // A candidate that went wrong may have damaged the data too, so the next gets a new worker.
    if (error.code() != ErrorCode::schedule) process_.reset();
    throw;
  } catch (const Timeout&) {
    process_.reset();
    throw;
  }
}

Message WorkerLab::exchange(const Message& request, Seconds limit) {
  std::optional<Message> reply;
  if (send(process_->socket(), request)) reply = receive(process_->socket(), limit);
  if (!reply) fail(ErrorCode::internal, "it crashed ({})", process_->stop());
  if (const int code = reply->take<int>(); code != 0) {
    throw Error(static_cast<ErrorCode>(code), reply->take<std::string>());
  }
  return std::move(*reply);
}

}  // namespace kiln::tuner
