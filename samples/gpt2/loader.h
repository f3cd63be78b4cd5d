// Makes the network's programs into kernels, and its weights into their constant inputs.
#pragma once

#include <kiln/kiln.h>

#include <chrono>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint.h"
#include "network.h"

namespace gpt2 {

using Seconds = std::chrono::duration<double>;

struct Options {
  kiln::Device device = kiln::Device::cpu();
  Precision precision = Precision::f32;
  /// 0 is all that the process may use.
  int threads = 0;
  /// For each kernel that is worth it. Later runs find the winners in Kiln's cache.
  Seconds tuning = {};
};

class Loader {
 public:
  Loader(const std::string& folder, const Options& options)
      : checkpoint_(folder), options_(options) {}

  [[nodiscard]] const Config& config() const { return checkpoint_.config(); }
  [[nodiscard]] const Options& options() const { return options_; }

  kiln::Kernel compile(const kiln::Program& program, const kiln::Sizes& typical = {},
                       const kiln::Sizes& fixed = {});
  /// The same, after a search if the options ask for one.
  kiln::Kernel tune(const kiln::Program& program, const kiln::Sizes& typical = {},
                    const kiln::Sizes& fixed = {});
  /// How many kernels so far were not in the cache.
  [[nodiscard]] int compiled() const { return compiled_; }

  /// On the device, and quantised where they are to be. `prefix` goes before each name.
  std::vector<kiln::DeviceArray> load(const std::vector<Weight>& weights,
                                      const std::string& prefix = {});

 private:
  const kiln::Kernel& quantizer_for(const Weight& weight);

  Checkpoint checkpoint_;
  Options options_;
  int compiled_ = 0;
  std::map<std::pair<Precision, bool>, kiln::Kernel> quantizers_;
};

}  // namespace gpt2
