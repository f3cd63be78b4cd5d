// What kiln-worker does for a task: it compiles candidates, or holds the data and runs them.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/target.h"
#include "tuner/measure/cache_flusher.h"
#include "tuner/measure/measurer.h"
#include "tuner/measure/steps.h"
#include "tuner/measure/validator.h"

namespace kiln::tuner {

class Runner {
 public:
  Runner(Task task, Device device);

  [[nodiscard]] std::string compile(int part, std::string_view schedule) const;

  /// These are as in Measurer.
  void prepare_whole(const std::vector<std::string_view>& defaults);
  std::vector<double> time_wholes(std::span<const WholeCode> wholes, InterleaveOptions options);
  Seconds prepare(int part, std::string_view default_object);
  std::vector<double> time_interleaved(int part, const std::vector<std::string_view>& objects,
                                       InterleaveOptions options);
  bool verify(int part, std::string_view object);

 private:
  struct Prepared {
    Prepared(Workload workload, CacheState state)
        : workload(std::move(workload)), state(std::move(state)) {}

    Workload workload;
    CacheState state;
    std::optional<Validator> validator;
    /// Bound kernels, by their object code.
    std::map<std::string, Kernel, std::less<>> loaded;
  };

  [[nodiscard]] Examples examples() const;
  Workload workload_for(int part, const Kernel& kernel);
  [[nodiscard]] CacheState state_of_the_whole() const;
  [[nodiscard]] Kernel load(int part, std::string_view object) const;
  const Kernel& bound(int part, std::string_view object);
  std::vector<double> time_kernels(Workload& workload, const CacheState& state,
                                   const std::vector<Kernel>& kernels,
                                   const InterleaveOptions& options);

  Task task_;
  runtime::Target target_;
  CacheFlusher flusher_;
  std::optional<PartedData> whole_data_;
  std::map<int, Prepared> prepared_;
};

}  // namespace kiln::tuner
