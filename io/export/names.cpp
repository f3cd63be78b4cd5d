#include "io/export/names.h"

#include <dlfcn.h>

#include <algorithm>

#include "io/export/export.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

// The keywords of C and C++, the types that a header uses, and the macros of the compilers and of
// the standard headers that someone might well call a tensor.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
    " using virtual void volatile wchar_t while xor xor_eq"
    " int8_t int16_t int32_t int64_t uint8_t uint16_t size_t std"
    " EOF I INFINITY NAN NULL complex errno imaginary linux noreturn stderr stdin stdout unix ";

bool is_reserved(const std::string& name) {
  return kReserved.find(" " + name + " ") != std::string_view::npos;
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

void check_name(const std::string& name) {
  constexpr std::size_t kLongest = 100;
  const auto refuse_if = [&](bool wrong, std::string_view reason) {
    if (wrong) fail(ErrorCode::argument, "a kernel cannot be called '{}': {}", name, reason);
  };
  refuse_if(!is_identifier(name) || name.size() > kLongest,
            "a name starts with a letter, and has up to 100 letters, digits and underscores");
  refuse_if(is_reserved(name) || name == "main", "C or C++ has a use for that name");
  refuse_if(is_kilns(name + "_"), "Kiln's own functions are named so");
  refuse_if(is_in_c_library(name), "the C library has that name");
}

std::string parameter_name(std::string name, const std::vector<std::string>& taken) {
  if (name.starts_with('_') || is_kilns(name)) name.insert(0, "the_");
  while (is_reserved(name) || std::ranges::count(taken, name) != 0) name += '_';
  return name;
}

}  // namespace kiln::exporting
