#include "jit/target.h"

#include "codegen/cuda/nvrtc.h"
#include "support/fail.h"

namespace kiln::jit {

Target find_target(Device device, std::string_view name, bool tf32) {
  if (device.kind() == Device::Kind::cuda) return cuda::find_target(device.ordinal(), name, tf32);
  if (cuda::is_architecture(name)) {
    fail(ErrorCode::device, "{} is a target for CUDA, but the device is the cpu", name);
  }
  return cpu::find_target(name);
}

targets::Machine machine_of(const Target& target, int threads) {
  if (const auto* gpu = std::get_if<cuda::Target>(&target)) return {.gpu = gpu->gpu};
  const auto& host = std::get<cpu::Target>(target);
  return {.vector_bytes = host.vector_bytes,
          .vector_registers = host.vector_registers,
          .dot_terms = cpu::dot_terms(host),
          .has_matrix_unit = cpu::has_matrix_unit(host),
          .features = host.features,
          .threads = threads,
          .l1_bytes = host.l1_bytes,
          .l2_bytes = host.l2_bytes};
}

bool runs_here(const Target& target) {
  if (const auto* gpu = std::get_if<cuda::Target>(&target)) return gpu->ordinal.has_value();
  return std::get<cpu::Target>(target).runs_here;
}

Device require_runnable(const Target& target) {
  if (const auto* gpu = std::get_if<cuda::Target>(&target)) {
    if (!gpu->ordinal) throw Error(ErrorCode::device, gpu->obstacle);
    return Device::cuda(*gpu->ordinal);
  }
  const auto& host = std::get<cpu::Target>(target);
  if (host.runs_here) return Device::cpu();
  fail(ErrorCode::device,
       "this machine cannot run code for {} ({}); leave the target empty to use its own",
       host.processor, host.triple);
}

std::string kind_of(const Target& target) {
  return std::holds_alternative<cuda::Target>(target) ? "cuda" : "cpu";
}

std::string chip_of(const Target& target) {
  const auto* gpu = std::get_if<cuda::Target>(&target);
  if (gpu == nullptr) return std::get<cpu::Target>(target).chip;
  return gpu->chip + (gpu->gpu.tf32 ? " tf32" : "");
}

std::string signature_of(const Target& target) {
  if (const auto* found = std::get_if<cuda::Target>(&target)) {
    const auto& [capability, multiprocessors, shared_bytes, tf32] = found->gpu;
    return fmt::format("sm_{} {} {} tf32 {} nvrtc {}", capability, multiprocessors, shared_bytes,
                       tf32, cuda::nvrtc_version());
  }
  const auto& host = std::get<cpu::Target>(target);
  return fmt::format("{} {} {} {} {} llvm {}", host.triple, host.processor, host.features,
                     host.l1_bytes, host.l2_bytes, cpu::llvm_version());
}

}  // namespace kiln::jit
