#include "export/library.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Object.h>

#include <algorithm>
#include <array>

#include "codegen/llvm/abi.h"
#include "codegen/llvm/code_generator.h"
#include "codegen/llvm/generate.h"
#include "codegen/llvm/host.h"
#include "codegen/llvm/loader.h"
#include "export/archive.h"
#include "export/description.h"
#include "export/embedded.h"
#include "export/features.h"
#include "export/held_values.h"
#include "runtime/arguments.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

using cpu::Owned;
using Module = Owned<LLVMModuleRef, LLVMDisposeModule>;
using Kind = Parameter::Kind;

constexpr std::array kEntries = {cpu::kWorkspaceBytesSymbol, cpu::kBindingBytesSymbol,
                                 cpu::kConstantBytesSymbol, cpu::kPrepareSymbol, cpu::kRunSymbol};

// export/runtime/cpu.c has a copy of this struct.
static_assert(sizeof(cpu::Context) == 80 && offsetof(cpu::Context, poll) == 72);

Module parse(LLVMContextRef context, std::string_view text) {
  LLVMModuleRef module = nullptr;
  char* message = nullptr;
  // The parser takes the buffer over.
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(text.data(), text.size(), "kiln");
  if (LLVMParseIRInContext(context, buffer, &module, &message) != 0)
    internal_error(cpu::take_message(message));
  return Module(module);
}

// Every kernel has the same entry points, so each library's get names that no C program has.
std::vector<std::string> hide_entries(const Module& module, const std::string& kernel) {
  std::vector<std::string> names;
  for (const char* entry : kEntries) {
    LLVMValueRef function = LLVMGetNamedFunction(module.get(), entry);
    expect(function != nullptr, "an entry point is missing");
    const std::string& name = names.emplace_back(fmt::format("{}.{}", entry, kernel));
    LLVMSetValueName2(function, name.data(), name.size());
    LLVMSetVisibility(function, LLVMHiddenVisibility);
  }
  return names;
}

// LLVM calls into a compiler's own library for what a processor lacks, and the user's may be too
// old to have it. The JIT would refuse such code as it loads it, but it never loads another
// target's.
void check_imports(LLVMContextRef context, const std::string& object) {
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> buffer(
      LLVMCreateMemoryBufferWithMemoryRange(object.data(), object.size(), "kiln", 0));
  char* message = nullptr;
  const Owned<LLVMBinaryRef, LLVMDisposeBinary> binary(
      LLVMCreateBinary(buffer.get(), context, &message));
  if (!binary) internal_error(cpu::take_message(message));
  const Owned<LLVMSectionIteratorRef, LLVMDisposeSectionIterator> section(
      LLVMObjectFileCopySectionIterator(binary.get()));
  const Owned<LLVMSymbolIteratorRef, LLVMDisposeSymbolIterator> symbol(
      LLVMObjectFileCopySymbolIterator(binary.get()));
  for (; LLVMObjectFileIsSymbolIteratorAtEnd(binary.get(), symbol.get()) == 0;
       LLVMMoveToNextSymbol(symbol.get())) {
    LLVMMoveToContainingSection(section.get(), symbol.get());
    const std::string_view name = LLVMGetSymbolName(symbol.get());
    if (LLVMObjectFileIsSectionIteratorAtEnd(binary.get(), section.get()) != 0 && name != "kiln" &&
        !cpu::is_runtime_symbol(name)) {
      internal_error(fmt::format("the kernel calls {}, which the C library may not have", name));
    }
  }
}

Member kernel_object(LLVMContextRef context, std::string file, const std::string& kernel,
                     const tile::Module& tiles, const cpu::Target& target) {
  const Module module = parse(context, cpu::generate(tiles, target, cpu::Output::llvm));
  Member member{.name = std::move(file), .symbols = hide_entries(module, kernel)};
  member.bytes = cpu::CodeGenerator(target).object(module.get());
  check_imports(context, member.bytes);
  return member;
}

// Goes to the version's call if each size is in its class, and otherwise on to the next version.
std::string test_of(std::span<const planner::SizeClass> classes, std::size_t version) {
  std::string text;
  std::string all = "true";
  for (int size = 0; const auto& [least, most, multiple] : classes) {
    const std::string name = fmt::format("%v{}.{}", version, size);
    text += fmt::format(R"(  {0}.at = getelementptr i64, ptr %sizes, i64 {1}
  {0} = load i64, ptr {0}.at
  {0}.above = sub i64 {0}, {2}
  {0}.within = icmp ule i64 {0}.above, {3}
  {0}.rest = and i64 {0}, {4}
  {0}.divides = icmp eq i64 {0}.rest, 0
  {0}.fits = and i1 {0}.within, {0}.divides
  {0}.all = and i1 {0}.fits, {5}
)",
                        name, size++, least, most - least, multiple - 1, all);
    all = name + ".all";
  }
  return text + fmt::format("  br i1 {0}, label %call{1}, label %next{1}\n", all, version);
}

// Each entry point calls that of the first version whose classes have the call's sizes.
Member dispatcher_object(LLVMContextRef context, const std::string& kernel,
                         std::span<const Version> versions, const cpu::Target& target) {
  std::string text;
  for (const std::string_view entry : kEntries) {
    const bool counts = entry != cpu::kPrepareSymbol && entry != cpu::kRunSymbol;
    const char* parameters =
        entry == cpu::kConstantBytesSymbol ? "ptr %context, i64 %number" : "ptr %context";
    const char* type = counts ? "i64" : "void";
    std::string body = fmt::format(
        "  %field = getelementptr i8, ptr %context, i64 {}\n  %sizes = load ptr, ptr %field\n",
        offsetof(cpu::Context, sizes));
    for (std::size_t n = 0; n < versions.size(); ++n) {
      const std::string callee = fmt::format("{} @{}.{}.{}", type, entry, kernel, n);
      text += fmt::format("declare hidden {}({})\n", callee, parameters);
      const std::string result = counts ? fmt::format("%result{}", n) : "";
      body += fmt::format("{0}call{1}:\n  {2}{3}call {4}({6})\n  ret {5} {2}\nnext{1}:\n",
                          test_of(versions[n].classes, n), n, result, counts ? " = " : "", callee,
                          type, parameters);
    }
    text +=
        fmt::format("define {} @{}({}) {{\n{}  unreachable\n}}\n", type, entry, parameters, body);
  }
  const Module module = parse(context, text);
  Member member{.name = "kernel.o", .symbols = hide_entries(module, kernel)};
  member.bytes = cpu::CodeGenerator(target).object(module.get());
  return member;
}

// The definition of a function of the header, which gathers its parameters into the arrays that the
// runtime's function takes.
std::string wrapper_of(const Function& function, const Interface& interface, std::size_t steps) {
  const int arguments = runtime::argument_count(*interface.problem.program);
  std::string parameters;
  std::string stores;
  std::string passed;
  for (int number = 0; const Parameter& parameter : function.parameters) {
    const bool is_size = parameter.kind == Kind::size;
    const std::string value = fmt::format("{} %p{}", is_size ? "i64" : "ptr", number);
    parameters += (number++ == 0 ? "" : ", ") + value;
    if (parameter.kind == Kind::handle) passed += value + ", ";
    for (const int place : parameter.places) {
      stores += fmt::format(
          "  %{0}{1} = getelementptr i64, ptr %{0}, i64 {1}\n  store {2}, ptr %{0}{1}\n",
          is_size ? "sizes" : "pointers", place, value);
    }
  }
  if (function.job == Function::Job::bind) stores += llvm_stores(*interface.problem.program);
  if (function.job == Function::Job::release) {
    return fmt::format(
        "declare void @{1}(ptr)\ndefine void @{0}(ptr %p) {{\n  call void @{1}(ptr %p)\n  ret "
        "void\n}}\n",
        function.name, function.runtime_function());
  }
  if (function.job != Function::Job::bind && !interface.has_constants) passed += "ptr null, ";
  if (function.takes_arrays()) passed += "ptr %pointers, ";
  return fmt::format(R"(declare i32 @{runtime}(ptr, ptr, ptr, ptr, ptr)
define i32 @{name}({parameters}) {{
  %pointers = alloca [{arguments} x ptr]
  %sizes = alloca [{sizes} x i64]
  %values = alloca [{steps} x i64]
  store [{arguments} x ptr] zeroinitializer, ptr %pointers
{stores}  %status = call i32 @{runtime}({passed}ptr %sizes, ptr %values, ptr %p{last})
  ret i32 %status
}}
)",
                     fmt::arg("runtime", function.runtime_function()),
                     fmt::arg("name", function.name), fmt::arg("parameters", parameters),
                     fmt::arg("arguments", arguments),
                     fmt::arg("sizes", interface.binding_times.size()), fmt::arg("steps", steps),
                     fmt::arg("stores", stores), fmt::arg("passed", passed),
                     fmt::arg("last", function.parameters.size() - 1));
}

// What stays visible is `names`, and the weak symbols that all kernels share.
void make_private(const Module& module, const std::vector<std::string>& names) {
  const auto consider = [&](LLVMValueRef global) {
    std::size_t length = 0;
    const char* name = LLVMGetValueName2(global, &length);
    if (LLVMIsDeclaration(global) == 0 && LLVMGetLinkage(global) == LLVMExternalLinkage &&
        std::ranges::count(names, std::string_view(name, length)) == 0) {
      LLVMSetLinkage(global, LLVMInternalLinkage);
    }
  };
  for (auto* at = LLVMGetFirstFunction(module.get()); at != nullptr; at = LLVMGetNextFunction(at))
    consider(at);
  for (auto* at = LLVMGetFirstGlobal(module.get()); at != nullptr; at = LLVMGetNextGlobal(at))
    consider(at);
}

Member runtime_object(LLVMContextRef context, const Interface& interface, const cpu::Target& target,
                      int threads) {
  const Description description = describe(interface, ir::Formulas(interface.problem.fixed));
  std::string text = llvm_declarations(*interface.problem.program);
  for (const Record& record : description.records) text += as_llvm(record);
  text += as_llvm({"Machine",
                   "kiln_machine",
                   {std::string(cpu::name_of(target.isa)), threads},
                   {feature_table(target)}});
  Member member{.name = "runtime.o"};
  for (const Function& function : interface.functions) {
    text += wrapper_of(function, interface, description.step_count);
    member.symbols.push_back(function.name);
  }

  const bool is_arm = target.isa == cpu::Isa::neon;
  const Module module = parse(context, text);
  Module runtime = parse(context, runtime_file(is_arm ? "export/runtime/generated/aarch64.ll"
                                                      : "export/runtime/generated/x86_64.ll"));
  expect(LLVMLinkModules2(module.get(), runtime.release()) == 0, "the runtime does not link");
  hide_entries(module, interface.name);
  make_private(module, member.symbols);

  const cpu::CodeGenerator generator(cpu::find_target(is_arm ? "neon" : "sse2"));
  // With the tables as constants, most of the checks fold away.
  generator.optimise(module.get(), "default<O2>");
  define_held_values(module.get(), *interface.problem.program);
  member.bytes = generator.object(module.get());
  return member;
}

}  // namespace

std::string static_library(const Interface& interface, std::span<const Version> versions,
                           const cpu::Target& target, int threads) {
  const Owned<LLVMContextRef, LLVMContextDispose> context(LLVMContextCreate());
  const std::string& name = interface.name;
  std::vector<Member> members = {runtime_object(context.get(), interface, target, threads)};
  if (versions.size() == 1) {
    members.push_back(kernel_object(context.get(), "kernel.o", name, *versions[0].module, target));
    return archive_of(members);
  }
  members.push_back(dispatcher_object(context.get(), name, versions, target));
  for (std::size_t n = 0; n < versions.size(); ++n) {
    members.push_back(kernel_object(context.get(), fmt::format("version{}.o", n),
                                    fmt::format("{}.{}", name, n), *versions[n].module, target));
  }
  return archive_of(members);
}

}  // namespace kiln::exporting
