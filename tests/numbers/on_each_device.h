// Tests that run on the CPU and on a GPU, which under ctest is the simulated one.
#pragma once

#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <string>
#include <vector>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {

class OnEachDevice : public ::testing::TestWithParam<bool> {
 protected:
  static Device device() { return GetParam() ? Device::cuda() : Device::cpu(); }

  /// The outputs, which must be the interpreter's too. The program's sizes are declared.
  static std::vector<Array> run(const Program& program, const std::vector<Buffer>& inputs,
                                CompileOptions options = {}) {
    options.cache.mode = CacheMode::off;
    const Kernel kernel = compile(program, device(), options);
    const auto source = ir::ir_of(program);
    std::vector<std::int64_t> sizes;
    for (const ir::SizeInfo& size : source->sizes) sizes.push_back(size.declared.value());
    ir::Interpreter reference(*source, sizes, inputs);

    std::vector<DeviceArray> arguments;
    for (const Buffer& input : inputs) arguments.push_back(DeviceArray::copy_of(input, device()));
    std::vector<DeviceArray> results;
    for (int n = 0; const Parameter& output : program.outputs())
      results.emplace_back(device(), output.type, reference.shape(n++));
    kernel(std::vector<Buffer>(arguments.begin(), arguments.end()),
           std::vector<Buffer>(results.begin(), results.end()));

    std::vector<Array> outputs;
    for (int n = 0; const DeviceArray& result : results) {
      copy(result, outputs.emplace_back(result.type(), result.shape()));
      EXPECT_EQ(compare(reference, n++, outputs.back()).mismatch, "");
    }
    return outputs;
  }
};

template <typename T>
std::vector<T> all_of(const Array& array) {
  return {array.values<T>().begin(), array.values<T>().end()};
}

#define KILN_ON_EACH_DEVICE(suite)                                \
  INSTANTIATE_TEST_SUITE_P(Cpu, suite, ::testing::Values(false)); \
  INSTANTIATE_TEST_SUITE_P(Gpu, suite, ::testing::Values(true))

}  // namespace kiln::testing
