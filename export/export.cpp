#include "export/export.h"

#include <kiln/program.h>

#include "codegen/llvm/abi.h"
#include "codegen/llvm/backend.h"
#include "dsl/syntax/printer.h"
#include "export/cuda_source.h"
#include "export/features.h"
#include "export/header.h"
#include "export/held_values.h"
#include "export/library.h"
#include "export/versions.h"
#include "jit/self_test/guard.h"
#include "runtime/cpu/processors.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

/// Of the program's constants, in the header's comment.
constexpr std::int64_t kMostQuotedValues = 256;

}  // namespace

std::vector<std::pair<std::string, FileKind>> files_of(const std::string& name, Device device) {
  // By the first words of its first comment, however a formatter has wrapped them.
  const auto is_source = [name](std::string_view start) {
    std::string words(start);
    std::erase_if(words, [](char c) { return c <= ' ' || c == '*' || c == '/'; });
    return words.starts_with(name + ":akernelthatKiln");
  };
  // By a symbol in its index.
  const auto is_library = [name](std::string_view start) {
    return start.starts_with("!<arch>\n") &&
           start.find(fmt::format("{}.{}", cpu::kRunSymbol, name)) != std::string_view::npos;
  };
  const std::pair header(name + ".h", FileKind{"a header that Kiln exported", is_source});
  switch (device.kind()) {
    case Device::Kind::cpu:
      return {header, {"lib" + name + ".a", {"a library that Kiln exported", is_library}}};
    case Device::Kind::cuda:
      return {header, {name + ".cu", {"a source file that Kiln exported", is_source}}};
  }
  fail(ErrorCode::device, "a kernel for {} cannot be exported", to_string(device));
}

Exported export_kernel(const Program& program, const std::string& name, Device device,
                       const CompileOptions& options) {
  check_name(name, device);
  if (!options.strided.empty()) fail(ErrorCode::argument, "an exported kernel's arrays are dense");
  jit::Request request = jit::make_request(program, device, options);
  check_held_values(*request.problem.program, device);
  // The code is for other GPUs than this machine's, whose verdict plays no part.
  if (jit::is_turned_off(request)) request = jit::without_warpgroups(std::move(request));
  const auto [problem, origin, versions] = versions_of(request);
  const Interface interface = interface_of(name, problem);

  Exported exported{.origin = origin};
  Notes notes{.program = ast::to_text(*ast::Handles::of(program), kMostQuotedValues),
              .schedule = to_string(versions.front().schedule)};
  if (versions.size() > 1) {
    planner::Problem variant = problem;
    variant.classes = versions.front().classes;
    notes.variant = jit::label_of_class(variant);
  }
  std::string code;
  switch (device.kind()) {
    case Device::Kind::cuda: {
      const targets::Gpu& gpu = request.problem.machine.gpu.value();
      std::vector<GpuVersion> generated;
      for (const Version& version : versions) {
        generated.push_back({version.classes,
                             cuda::generate(*version.module, gpu, cuda::Fallbacks::always),
                             version.module});
      }
      notes.target = fmt::format("sm_{}", gpu.capability);
      notes.on_gpu = true;
      notes.uses_wgmma = uses_maps(generated);
      notes.waits = can_fault(generated);
      notes.has_until = has_until(generated);
      code = cuda_source(interface, generated, gpu.capability);
      break;
    }
    case Device::Kind::cpu: {
      const cpu::Target target = with_checkable_features(
          dynamic_cast<const codegen::LlvmBackend&>(*request.target.backend).target());
      notes.target = cpu::name_of(target.isa);
      notes.features = feature_names(target);
      notes.threads = options.threads;
      const int threads = options.threads != 0 ? options.threads : runtime::kMaxThreads;
      code = static_library(interface, versions, target, threads);
      break;
    }
  }
  exported.files = {header_text(interface, notes), std::move(code)};
  exported.target = notes.target;
  return exported;
}

}  // namespace kiln::exporting
