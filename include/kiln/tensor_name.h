/// @file
/// How schedules and options say which tensor they mean.
#pragma once

#include <kiln/visibility.h>

#include <cstdint>
#include <source_location>
#include <string>

namespace kiln {

class Tensor;

namespace ast {
struct Handles;
}
namespace schedules {
struct Access;
}

/// A tensor's handle or, as in a parsed program, its name.
class KILN_API TensorName {
 public:
  /// By the tensor's handle.
  TensorName(const Tensor& tensor, std::source_location where = std::source_location::current());
  /// By the tensor's name.
  TensorName(std::string name, std::source_location where = std::source_location::current());
  /// By the tensor's name, as a literal.
  TensorName(const char* name, std::source_location where = std::source_location::current())
      : TensorName(std::string(name), where) {}

 private:
  friend ast::Handles;
  friend schedules::Access;
  TensorName() = default;

  std::string name_;
  int number_ = -1;
  std::uint64_t identity_ = 0;
  std::string place_;
};

}  // namespace kiln
