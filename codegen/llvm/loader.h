// Object code in this process's memory, through LLVM's ORC.
#pragma once

#include <memory>
#include <string_view>

namespace kiln::cpu {

/// Whether generated code may call this. All that it may are functions of libc and libm.
bool is_runtime_symbol(std::string_view name);

/// Safe to create, use and destroy from any thread. Destroying it frees the code.
class LoadedObject {
 public:
  /// The bytes must be trusted: a damaged object may crash the process.
  explicit LoadedObject(std::string_view object);
  ~LoadedObject();
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;

  /// Throws if the object does not define it.
  [[nodiscard]] void* symbol(const char* name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln::cpu
