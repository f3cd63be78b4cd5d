// The lab of one machine: a kiln-worker that runs candidates, and others that compile them. Each is
// replaced after a crash or a hang.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/measure/compilers.h"
#include "tuner/measure/lab.h"
#include "tuner/measure/worker.h"

namespace kiln::tuner {

class WorkerLab : public Lab {
 public:
  /// `cores` are those that it may compile on.
  WorkerLab(Assignment assignment, Device device, int cores);

  [[nodiscard]] int compilers() const override { return compilers_.count(); }
  void submit(int ticket, const std::string& schedule) override;
  std::vector<Compiled> collect(Limit limit) override;
  /// As Compilers::cancel().
  std::vector<int> cancel() { return compilers_.cancel(); }

  Seconds adopt(std::string_view default_object, Limit limit) override;
  std::vector<double> race(const std::vector<std::string_view>& objects, const RaceOptions& options,
                           Limit limit) override;
  bool verify(std::string_view object, Limit limit) override;
  void watch(const Interrupted& interrupted) override { interrupted_ = interrupted; }

 private:
  /// Brings a new runner to where the last one was, and returns what is left of the limit.
  Limit revive(Limit limit);
  Message ask(const Message& request, Limit limit);

  Assignment assignment_;
  Device device_;
  Compilers compilers_;
  std::string default_object_;
  std::optional<Worker> runner_;
  Interrupted interrupted_ = [] { return false; };
};

}  // namespace kiln::tuner
