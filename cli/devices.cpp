#include <fmt/core.h>
#include <kiln/error.h>

#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "jit/request.h"
#include "jit/self_test/verdicts.h"
#include "runtime/registry.h"
#include "support/fail.h"

namespace kiln::cli {
namespace {

void print(const Request& request, const std::string& device, const std::string& text,
           Fields fields) {
  if (request.json) {
    fields.insert(fields.begin(), {"device", device});
    print_json(fields);
  } else {
    std::cout << fmt::format("{:<7} {}\n", device, text);
  }
}

using Result = jit::Verdict::Result;

std::string name_of(const std::optional<jit::Verdict>& verdict) {
  if (!verdict) return "untested";
  if (verdict->result == Result::unknown) return "inconclusive";
  return verdict->result == Result::passed ? "passed" : "failed";
}

void add_self_test(const std::optional<jit::Verdict>& verdict, std::string& text, Fields& fields) {
  text += fmt::format("\n{:<7} self-test of TMA and wgmma: {}", "", name_of(verdict));
  fields.push_back({"self_test", name_of(verdict)});
  if (verdict && !verdict->reason.empty()) {
    text += fmt::format(" ({})", one_line(verdict->reason));
    fields.push_back({"self_test_reason", verdict->reason});
  }
  if (const std::optional<bool> setting = jit::wgmma_setting()) {
    text += *setting ? "; KILN_WGMMA=1 turns them on" : "; KILN_WGMMA=0 turns them off";
    fields.push_back({"wgmma_override", *setting});
  }
}

bool has_compiler(const runtime::DeviceRuntime& kind) {
  try {
    (void)kind.compiler_environment();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Returns false if the device was tested, and did not pass.
bool print_device(const Request& request, Device device, bool tests) {
  const runtime::DeviceRuntime& kind = runtime::runtime_of(device);
  auto [text, properties] = kind.describe(device);
  Fields fields;
  for (const auto& [name, property] : properties) {
    Field& field = fields.emplace_back(Field{name, nullptr});
    std::visit([&](const auto& value) { field.value = value; }, property);
  }
  std::optional<jit::Verdict> verdict;
  if (jit::has_self_test(device) && has_compiler(kind)) {
    const auto store = jit::store_of(request.cache);
    verdict = tests ? jit::retest(device, store) : jit::known_verdict(device, store);
    add_self_test(verdict, text, fields);
  }
  print(request, to_string(device), text, std::move(fields));
  return !tests || !verdict || verdict->result == Result::passed;
}

void list_devices(const Request& request, bool tests) {
  // A bad value is the user's error, and no device's.
  (void)jit::wgmma_setting();
  std::string complaint;
  for (const runtime::DeviceRuntime* kind : runtime::all_runtimes()) {
    try {
      const int count = kind->device_count();
      for (int ordinal = 0; ordinal < count; ++ordinal) {
        if (!print_device(request, kind->device(ordinal), tests))
          complaint = to_string(kind->device(ordinal)) + " did not pass the self-test";
      }
      // A device is of no use without its compiler.
      (void)kind->compiler_environment();
    } catch (const Error& error) {
      print(request, std::string(kind->traits.name), fmt::format("unusable: {}", error.what()),
            {{"error", std::string(error.what())}});
      if (tests) complaint = fmt::format("the self-test needs {}", kind->traits.title);
    }
  }
  if (!complaint.empty()) fail(ErrorCode::device, "{}", complaint);
}

}  // namespace

Command devices_command() {
  const auto tests = std::make_shared<bool>();
  return {.name = "devices",
          .synopsis = "[--self-test] [--json]",
          .summary = "List the devices that kernels can run on",
          .details =
              "If CUDA cannot be used, it says why. For a Hopper GPU, it gives the verdict of "
              "the self-test.",
          .options = {flag("self-test", *tests,
                           "test TMA and wgmma on each Hopper GPU now, and store the verdicts")},
          .run = [tests](const Request& request) { list_devices(request, *tests); }};
}

}  // namespace kiln::cli
