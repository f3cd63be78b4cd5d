#include "loader.h"

namespace gpt2 {

using namespace kiln;

// No kernel has variants: one schedule suits every length of the text so far, and a compile would
// stall it.
Kernel Loader::compile(const Program& program, const Sizes& typical, const Sizes& fixed) {
  Kernel kernel = kiln::compile(
      program, options_.device,
      {.sizes = fixed, .typical_sizes = typical, .threads = options_.threads, .max_variants = 0});
  if (!kernel.from_cache()) ++compiled_;
  return kernel;
}

Kernel Loader::tune(const Program& program, const Sizes& typical, const Sizes& fixed) {
  if (options_.tuning.count() > 0) {
    kiln::tune(program, options_.device,
               {.sizes = fixed,
                .typical_sizes = typical,
                .budget = options_.tuning,
                .threads = options_.threads,
                .max_variants = 0});
  }
  return compile(program, typical, fixed);
}

std::vector<DeviceArray> Loader::load(const std::vector<Weight>& weights,
                                      const std::string& prefix) {
  std::vector<DeviceArray> arrays;
  for (const Weight& weight : weights) {
    DeviceArray values = DeviceArray::copy_of(
        checkpoint_.weight(prefix + weight.name, weight.shape), options_.device);
    if (weight.precision == Precision::f32) {
      arrays.push_back(std::move(values));
      continue;
    }
    const Kernel& quantize = quantizer_for(weight);
    const std::vector<Dims> shapes = quantize.output_shapes({values});
    DeviceArray steps(options_.device, weight.precision == Precision::int8 ? i8 : u8, shapes[0]);
    DeviceArray scales(options_.device, f32, shapes[1]);
    quantize({values}, {steps, scales});
    arrays.push_back(std::move(steps));
    arrays.push_back(std::move(scales));
  }
  return arrays;
}

const Kernel& Loader::quantizer_for(const Weight& weight) {
  const std::pair kind(weight.precision, weight.transposed);
  if (!quantizers_.contains(kind))
    quantizers_.emplace(kind, compile(quantizer(weight.precision, weight.transposed)));
  return quantizers_.at(kind);
}

}  // namespace gpt2
