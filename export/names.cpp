#include "export/names.h"

#include <dlfcn.h>

#include <algorithm>

#include "export/export.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

// Of C, C++ and the preprocessor, with those of GNU's dialects.
constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue contract_assert decltype default defined delete do double dynamic_cast"
    " else enum explicit export extern false float for friend goto if inline int long mutable"
    " namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert"
    " static_cast struct switch template this thread_local throw true try typedef typeid typename"
    " typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq ";

// Macros that most programs have, and other names that are no function's to take.
constexpr std::string_view kOtherNames =
    " I complex i386 imaginary linux main noreturn std unix unreachable ";

// A kernel's NAME.h would hide such a header, from itself or from the program that includes it.
constexpr std::string_view kHeaders =
    " alloca assert complex ctype endian errno features fenv float inttypes iso646 limits locale"
    " math pthread sched setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib"
    " stdnoreturn string strings tgmath threads time uchar unistd wchar wctype ";

#include "export/reserved_names.inc"

bool is_among(std::string_view names, const std::string& name) {
  return names.find(" " + name + " ") != std::string_view::npos;
}

// POSIX keeps the ending for types.
bool is_keyword_or_type(const std::string& name) {
  return is_among(kKeywords, name) || name.ends_with("_t");
}

bool is_cudas(const std::string& name) {
  const bool is_of_runtime = name.size() > 4 && name.starts_with("cuda") && name[4] <= 'Z';
  return is_of_runtime || name.starts_with("CUDA") || name.starts_with("CU_") ||
         name == "cuda_runtime" || is_among(kNamesOfCuda, name);
}

bool is_kilns(std::string_view name) {
  return name.starts_with("kiln_") || name.starts_with("KILN_");
}

bool is_identifier(std::string_view name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !name.empty() && is_letter(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '_';
  });
}

// The linker would take the kernel for such a function, without a word, in the whole program.
bool is_in_c_library(const std::string& name) {
  void* library = dlopen("libm.so.6", RTLD_LAZY);
  if (library == nullptr) return false;
  // The search goes on to libc, on which libm depends.
  const bool found = dlsym(library, name.c_str()) != nullptr;
  dlclose(library);
  return found;
}

}  // namespace

void check_name(const std::string& name, Device device) {
  constexpr std::size_t kLongest = 100;
  const auto refuse_if = [&](bool wrong, std::string_view reason) {
    if (wrong) fail(ErrorCode::argument, "a kernel cannot be called '{}': {}", name, reason);
  };
  refuse_if(!is_identifier(name) || name.size() > kLongest,
            "a name starts with a letter, and has up to 100 letters, digits and underscores");
  refuse_if(is_keyword_or_type(name) || is_among(kOtherNames, name),
            "C or C++ has a use for that name");
  refuse_if(is_kilns(name + "_"), "Kiln's own functions are named so");
  refuse_if(is_in_c_library(name) || is_among(kNamesOfC, name), "the C library has that name");
  refuse_if(is_among(kHeaders, name), "its header would hide one of the C library's");
  refuse_if(device.kind() == Device::Kind::cuda && is_cudas(name), "CUDA has a use for that name");
}

std::string parameter_name(std::string name, const std::vector<std::string>& taken) {
  if (name.starts_with('_') || is_kilns(name)) name.insert(0, "the_");
  while (is_keyword_or_type(name) || is_among(kOtherNames, name) ||
         std::ranges::count(taken, name) != 0)
    name += '_';
  return name;
}

}  // namespace kiln::exporting
