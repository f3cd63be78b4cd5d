// Kiln behind one C function, so that Python can time it in the same process as PyTorch, on the
// same tensors. Requests and replies are JSON; bridge.py is the other end.
#include <kiln/kiln.h>

#include <map>
#include <nlohmann/json.hpp>

#include "jit/arguments.h"
#include "jit/sizes.h"

namespace kiln {
namespace {

using nlohmann::json;

constexpr Device kGpu = Device::cuda();

/// One program at its declared sizes, with its arguments and its kernels.
class Job {
 public:
  explicit Job(const json& request)
      : program_(parse(request.at("text").get<std::string>())),
        options_{.sizes = jit::infer_sizes(program_, {}, {}), .tf32 = request.at("tf32")} {
    options_.schedule = parse_schedule(request.at("schedule").get<std::string>());
    const auto ir = ir::ir_of(program_);
    std::vector<std::int64_t> sizes;
    for (const SizeValue& size : options_.sizes) sizes.push_back(size.value);
    for (int argument = 0; argument < jit::argument_count(*ir); ++argument) {
      const int tensor = jit::tensor_of(*ir, argument);
      parameters_.emplace_back(ir->tensors[tensor].type, jit::shape_of(*ir, tensor, sizes));
    }
  }

  [[nodiscard]] json describe() const {
    json arguments = json::array();
    for (const auto& [type, shape] : parameters_) {
      arguments.push_back(
          {{"type", to_string(type)}, {"shape", std::vector(shape.begin(), shape.end())}});
    }
    return {{"inputs", program_.inputs().size()}, {"arguments", arguments}};
  }

  /// Tensors on the host, as in a rehearsal, get twins on the GPU.
  void attach(const json& request) {
    const Device device = request.at("on_host") ? Device::cpu() : kGpu;
    for (const std::uintptr_t address : request.at("addresses")) {
      const auto& [type, shape] = parameters_.at(given_.size());
      const Buffer& given = given_.emplace_back(reinterpret_cast<void*>(address), type, shape,
                                                BufferOptions{.device = device});
      arguments_.push_back(
          device == kGpu ? given : Buffer(twins_.emplace_back(DeviceArray::copy_of(given, kGpu))));
    }
  }

  json build(const json& request) {
    CompileOptions options = options_;
    json reply = json::object();
    if (const double seconds = request.at("tuning_s"); seconds > 0) {
      const TuneResult best = tune(program_, kGpu,
                                   {.sizes = options.sizes,
                                    .budget = std::chrono::duration<double>(seconds),
                                    .schedule = options.schedule,
                                    .tf32 = options.tf32});
      reply = {{"trials", best.trials}, {"faults", json::array()}};
      for (const TuneFault& fault : best.faults) {
        reply["faults"].push_back(
            {{"message", fault.message}, {"schedule", to_string(fault.schedule)}});
      }
    } else {
      options.cache.mode = CacheMode::off;
    }
    const Kernel kernel = compile(program_, kGpu, options);
    kernels_.insert_or_assign(request.at("kernel").get<std::string>(), kernel);
    reply["schedule"] = to_string(kernel.schedule());
    return reply;
  }

  /// Queues calls on the default stream, which is PyTorch's too.
  void call(const json& request) const {
    const Kernel& kernel = kernels_.at(request.at("kernel").get<std::string>());
    const std::span<const Buffer> all = arguments_;
    const std::size_t inputs = program_.inputs().size();
    for (int left = request.at("count"); left > 0; --left)
      kernel(all.first(inputs), all.subspan(inputs));
  }

  void finish() const {
    synchronize(kGpu);
    for (std::size_t n = program_.inputs().size(); n < twins_.size(); ++n)
      copy(twins_[n], given_[n]);
  }

 private:
  Program program_;
  CompileOptions options_;
  std::vector<std::pair<DType, Dims>> parameters_;
  std::vector<Buffer> given_;
  std::vector<DeviceArray> twins_;
  std::vector<Buffer> arguments_;
  std::map<std::string, Kernel> kernels_;
};

json answer(const json& request) {
  static std::optional<Job> job;
  const std::string action = request.at("action");
  if (action == "open") return job.emplace(request).describe();
  if (action == "build") return job.value().build(request);
  if (action == "attach") {
    job.value().attach(request);
  } else if (action == "call") {
    job.value().call(request);
  } else if (action == "finish") {
    job.value().finish();
  } else {
    return {{"error", "there is no action " + action}};
  }
  return json::object();
}

}  // namespace
}  // namespace kiln

/// The reply lasts until the next request. A failure is an object with an "error".
extern "C" [[gnu::visibility("default")]] const char* kiln_bridge(const char* request) {
  using nlohmann::json;
  static std::string text;
  json reply;
  try {
    reply = kiln::answer(json::parse(request));
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  text = reply.dump(-1, ' ', false, json::error_handler_t::replace);
  return text.c_str();
}
