#include "export/held_values.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <ranges>

#include "ir/held_values.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

/// A program's code must lie within 2 GiB of its data.
constexpr std::size_t kMostLibraryBytes = std::size_t{1} << 30;
/// They are nearly three times as many as text, which a compiler then has to read.
constexpr std::size_t kMostSourceBytes = std::size_t{16} << 20;

constexpr unsigned kAlignment = 64;

auto held_inputs(const ir::Program& program) {
  return std::views::iota(given_input_count(program), program.input_count);
}

std::string_view bytes_of(const ir::Program& program, int input) {
  const Array& values = *program.tensors[input].values;
  return {static_cast<const char*>(values.data()),
          static_cast<std::size_t>(values.element_count()) * size_of(values.type())};
}

std::string symbol_of(int input) { return fmt::format("kiln_values.{}", input); }

}  // namespace

void check_held_values(const ir::Program& program, Device device) {
  std::size_t bytes = 0;
  for (const int input : held_inputs(program)) bytes += bytes_of(program, input).size();
  const bool is_library = device.kind() == Device::Kind::cpu;
  const std::size_t limit = is_library ? kMostLibraryBytes : kMostSourceBytes;
  if (bytes <= limit) return;
  fail(ErrorCode::resource,
       "the program's constants have {} bytes, and the limit for {} is {} MiB; make the large ones "
       "constant inputs",
       bytes, is_library ? "a library" : "a .cu file", limit >> 20);
}

std::string llvm_declarations(const ir::Program& program) {
  std::string text;
  for (const int input : held_inputs(program)) {
    text += fmt::format("@{} = external constant [{} x i8], align {}\n", symbol_of(input),
                        bytes_of(program, input).size(), kAlignment);
  }
  return text;
}

std::string llvm_stores(const ir::Program& program) {
  std::string text;
  for (const int input : held_inputs(program)) {
    text += fmt::format(
        "  %held{0} = getelementptr i64, ptr %pointers, i64 {0}\n  store ptr @{1}, ptr %held{0}\n",
        input, symbol_of(input));
  }
  return text;
}

void define_held_values(LLVMModuleRef module, const ir::Program& program) {
  for (const int input : held_inputs(program)) {
    LLVMValueRef global = LLVMGetNamedGlobal(module, symbol_of(input).c_str());
    if (global == nullptr) continue;
    const std::string_view bytes = bytes_of(program, input);
    LLVMSetInitializer(global, LLVMConstStringInContext(LLVMGetModuleContext(module), bytes.data(),
                                                        static_cast<unsigned>(bytes.size()), 1));
    LLVMSetLinkage(global, LLVMInternalLinkage);
  }
}

// As words, which every host of a GPU stores with the low byte first.
std::string held_values_as_c(const ir::Program& program) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  std::string text;
  std::string table;
  for (const int input : held_inputs(program)) {
    const std::string_view bytes = bytes_of(program, input);
    text += fmt::format("// {}\nstatic const uint64_t kValues{}[] = {{",
                        program.tensors[input].name, input);
    for (std::size_t at = 0; at < bytes.size(); at += kWord) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], std::min(kWord, bytes.size() - at));
      fmt::format_to(std::back_inserter(text), "{}{:#x},", at % (4 * kWord) == 0 ? "\n    " : " ",
                     word);
    }
    text += bytes.empty() ? "0};\n" : "\n};\n";
    table += fmt::format("    {{{0}, kValues{0}, {1}}},\n", input, bytes.size());
  }
  return text + fmt::format("static const HeldValues kHeldValues[] = {{\n{}}};\n", table);
}

}  // namespace kiln::exporting
