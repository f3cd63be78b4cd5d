// The rules for a kernel's arguments, which are numbered inputs first, then outputs.
#pragma once

#include <kiln/buffer.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/signature.h"
#include "runtime/sizes.h"

namespace kiln::runtime {

int argument_count(const ir::Program& program);

/// The number of the tensor that an argument holds.
int tensor_of(const ir::Program& program, int argument);

enum class Inputs : std::uint8_t { all, constant, varying };

std::vector<int> input_arguments(const ir::Program& program, Inputs which = Inputs::all);
std::vector<int> output_arguments(const ir::Program& program);

/// Tells `solver` the shapes of `buffers`. Throws ErrorCode::argument unless there is one for each
/// of `arguments`, of its type and rank and on `device`, and writable for an output. An input of
/// rank 0 may be on the host instead. `role` is what they are called, such as "input".
void observe(SizeSolver& solver, const ir::Program& program, std::span<const int> arguments,
             std::span<const Buffer> buffers, std::string_view role, Device device);

/// `alignment` is a power of two.
inline bool is_aligned(const Buffer& buffer, std::size_t alignment) {
  return (reinterpret_cast<std::uintptr_t>(buffer.data()) & (alignment - 1)) == 0;
}

/// Whether the code can use `buffer` where it lies. Otherwise it needs a dense copy.
bool is_usable(const Signature& signature, int argument, const Buffer& buffer);

/// Context::strides.
class StrideTable {
 public:
  explicit StrideTable(const ir::Program& program);

  /// Enters those of a usable buffer, or else those of its dense copy.
  void set(int argument, const Buffer& buffer, bool copied);

  [[nodiscard]] const std::vector<std::int64_t>& values() const { return strides_; }

 private:
  std::vector<std::size_t> starts_;
  std::vector<std::int64_t> strides_;
};

}  // namespace kiln::runtime
