#include "jit/self_test/server.h"

#include <fcntl.h>
#include <kiln/device_array.h>
#include <kiln/program.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <future>

#include "codegen/cuda/backend.h"
#include "codegen/cuda/object.h"
#include "jit/compile.h"
#include "jit/request.h"
#include "jit/self_test/cases.h"
#include "jit/self_test/protocol.h"
#include "runtime/registry.h"
#include "support/build_id.h"
#include "support/element.h"
#include "support/files.h"
#include "support/random.h"
#include "support/stack.h"
#include "support/timing.h"
#include "support/worker/channel.h"

namespace kiln::jit {
namespace {

/// A race need not show in every run on hardware. The simulator finds one in the first.
constexpr int kRunsOnHardware = 8;

struct Code {
  planner::Problem problem;
  codegen::ObjectCode object;
};

// On a thread of its own, since compiling is most of the test's time.
std::future<Code> start_compile(const std::string& program, const std::string& schedule,
                                Device device, const targets::Gpu& gpu) {
  const auto work = [=] {
    Request request =
        make_request(parse(program), device,
                     {.schedule = parse_schedule(schedule), .cache = {.mode = CacheMode::off}});
    request.problem.fixed = request.stated;
    request.problem.machine.gpu = gpu;
    const planner::Plan plan = planner::plan(request.problem, request.partial);
    return Code{request.problem, object_code(plan, codegen::CudaBackend(gpu))};
  };
  return std::async(std::launch::async, [work] { return with_large_stack(work); });
}

// One case, with its data on the GPU.
class Comparison {
 public:
  Comparison(SelfTestCase item, Device device, targets::Gpu gpu, int multiprocessors)
      : item_(std::move(item)), device_(device) {
    gpu.warpgroups = false;
    on_warps_ = start_compile(item_.program, "", device, gpu);
    gpu.warpgroups = true;
    gpu.multiprocessors = multiprocessors;
    on_warpgroups_ = start_compile(item_.program, item_.schedule, device, gpu);
  }

  void wait_for_compiler() const {
    on_warps_.wait();
    on_warpgroups_.wait();
  }

  void run_mma_sync() {
    const Code code = on_warps_.get();
    const ir::Program& program = *code.problem.program;
    for (int input = 0; input < program.input_count; ++input)
      add_input(program.tensors[input].type, shape_of(program, input, code));
    const int output = program.outputs.at(0).tensor;
    output_.emplace(device_, program.tensors[output].type, shape_of(program, output, code));
    expected_.emplace(run(load_kernel(code.problem, code.object, device_)));
  }

  /// Throws unless every element of every run agrees.
  void check_wgmma(int runs) {
    const Code code = on_warpgroups_.get();
    expect(cuda::unpack(code.object).generated.uses_maps(), "the self-test does not use wgmma");
    const Kernel kernel = load_kernel(code.problem, code.object, device_);
    for (int n = 0; n < runs; ++n) compare(run(kernel), expected_.value());
  }

 private:
  static Dims shape_of(const ir::Program& program, int tensor, const Code& code) {
    return runtime::shape_of(program, tensor, code.problem.typical);
  }

  static std::size_t bytes_of(const Array& array) {
    return array.element_count() * size_of(array.type());
  }

  // It has no more alignment than an argument must.
  void add_input(DType type, const Dims& shape) {
    Array values(type, shape);
    std::array<std::uint16_t, 9> integers = {};
    for (int n = 0; n < std::ssize(integers); ++n) store_float(n - 4, &integers[n], type);
    for (std::uint16_t& value : values.values<std::uint16_t>())
      value = integers[random_.next() % integers.size()];

    const auto bytes = static_cast<std::int64_t>(bytes_of(values));
    DeviceArray& memory = memory_.emplace_back(device_, u8, Dims{bytes + cuda::kArgumentAlignment});
    void* const start = static_cast<std::byte*>(memory.data()) + cuda::kArgumentAlignment;
    copy(values, inputs_.emplace_back(start, type, shape, BufferOptions{.device = device_}));
  }

  // What the kernel does not write is left a NaN.
  Array run(const Kernel& kernel) {
    DeviceArray& output = output_.value();
    Array result(output.type(), output.shape());
    runtime::runtime_of(device_).fill(
        device_, {static_cast<std::byte*>(output.data()), bytes_of(result)}, std::byte{0xff});
    kernel(inputs_, {output});
    copy(output, result);
    return result;
  }

  void compare(const Array& actual, const Array& expected) const {
    if (std::memcmp(actual.data(), expected.data(), bytes_of(actual)) == 0) return;
    const DType type = actual.type();
    for (std::int64_t n = 0; n < actual.element_count(); ++n) {
      const auto at = [&](const Array& array) {
        return load_float(static_cast<const std::byte*>(array.data()) + (n * size_of(type)), type);
      };
      if (std::abs(at(actual) - at(expected)) <= item_.tolerance) continue;
      fail(ErrorCode::device, "element {} of {} is {:g}, but {:g} by mma.sync", n, item_.name,
           at(actual), at(expected));
    }
  }

  SelfTestCase item_;
  Device device_;
  std::future<Code> on_warps_;
  std::future<Code> on_warpgroups_;
  Random random_;
  std::vector<DeviceArray> memory_;
  std::vector<Buffer> inputs_;
  std::optional<DeviceArray> output_;
  std::optional<Array> expected_;
};

Device device_in(Message start) {
  if (start.take<std::string_view>() != build_id())
    fail(ErrorCode::io, "kiln-worker is from another build of Kiln; install the two together");
  const Device device = Device::cuda(start.take<int>());
  setenv("KILN_NVRTC", start.take<std::string>().c_str(), 1);
  return device;
}

// Throws if the test cannot be run.
Verdict judge(Device device, int socket) {
  // If the GPU serves another process alone, this fails before anything is compiled.
  synchronize(device);
  const targets::Gpu gpu = runtime::find_target(device, "", false).backend->machine(1).gpu.value();
  // The simulator runs one block at a time, so a full grid would only take longer there.
  const bool is_simulated = runtime::runtime_of(device).is_simulated(device);
  const int pairs = is_simulated ? 1 : (gpu.multiprocessors + 1) / 2;

  std::vector<Comparison> comparisons;
  for (SelfTestCase& item : self_test_cases(pairs))
    comparisons.emplace_back(std::move(item), device, gpu,
                             std::min(2 * pairs, gpu.multiprocessors));
  for (const Comparison& comparison : comparisons) comparison.wait_for_compiler();
  const Seconds start = steady_now();
  for (Comparison& comparison : comparisons) comparison.run_mma_sync();
  send(socket, Message::of(false, steady_now() - start));

  try {
    for (Comparison& comparison : comparisons)
      comparison.check_wgmma(is_simulated ? 1 : kRunsOnHardware);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::resource) throw;
    return {Verdict::Result::failed, error.what()};
  }
  return {Verdict::Result::passed};
}

}  // namespace

void serve_self_test(int socket) {
  // The caller gives the one warning, and did not ask for dumps of these kernels.
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (nowhere) dup2(nowhere.get(), STDERR_FILENO);

  std::optional<Message> start = receive(socket);
  if (!start) return;
  Verdict verdict;
  try {
    verdict = judge(device_in(std::move(*start)), socket);
  } catch (const std::exception& error) {
    verdict.reason = error.what();
  }
  // NVRTC's log may follow.
  verdict.reason = verdict.reason.substr(0, verdict.reason.find('\n'));
  Message last = Message::of(true);
  verdict.put_in(last);
  send(socket, last);
}

}  // namespace kiln::jit
