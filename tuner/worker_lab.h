// The lab that tune() uses: kiln-worker, which is started again after a crash or a hang.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schedules/planner.h"
#include "tuner/channel.h"
#include "tuner/lab.h"
#include "tuner/process.h"

namespace kiln::tuner {

struct LabOptions {
  Device device = Device::cpu();
  /// As CompileOptions::target.
  std::string target = {};
  /// All inputs, or none for random data.
  std::vector<Buffer> examples = {};
  /// What the interpreter may spend on checking one answer.
  std::int64_t work = 1'000'000;
};

class WorkerLab : public Lab {
 public:
  /// `problem` is of `program`. The examples are copied.
  WorkerLab(const Program& program, const schedules::Problem& problem, const LabOptions& options);

  std::string compile(const std::string& schedule, Seconds limit) override;
  void adopt(std::string_view default_object) override;
  std::vector<double> race(const std::vector<std::string_view>& objects, const RaceOptions& options,
                           Seconds limit) override;
  bool verify(std::string_view object, Seconds limit) override;
  Seconds now() override { return steady_now(); }

 private:
  Message ask(const Message& request, Seconds limit);
  Message exchange(const Message& request, Seconds limit);

  std::string worker_;
  /// The requests that bring a new worker to where the last one was.
  std::vector<Message> preamble_;
  std::optional<Process> process_;
};

}  // namespace kiln::tuner
