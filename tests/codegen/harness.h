// Compiling and running lane-wise code, and numbers of any type as plain bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/llvm/builder.h"
#include "codegen/llvm/host.h"
#include "codegen/llvm/loader.h"

namespace kiln::cpu::test {

using Bits = std::uint64_t;

/// The named targets that this processor can run.
std::vector<std::string> runnable_targets();

/// Rounds to nearest even for a float type. For any other, the value must be whole, and wraps.
Bits encode(DType type, long double value);
/// Exact, since a long double has at least 64 bits of precision.
long double decode(DType type, Bits bits);

/// Values that are awkward for some operation or cast, with their neighbours.
std::vector<Bits> edge_values(DType type);

struct Operation {
  std::string name;
  std::vector<DType> operands;
  DType result;
  std::function<Value(std::span<const Value>)> emit;
};

/// apply() on operands of one type.
Operation operation_of(ir::Op op, DType type, std::size_t arity, DType result);

/// A module with a loop for each operation.
std::string compile(const Target& target, int lanes, std::span<const Operation> operations,
                    Output output = Output::object);

class Loops {
 public:
  Loops(const Target& target, int lanes, std::vector<Operation> operations);

  /// The results of operation number `which`, given a column for each operand.
  [[nodiscard]] std::vector<Bits> run(std::size_t which,
                                      const std::vector<std::vector<Bits>>& columns) const;

 private:
  std::vector<Operation> operations_;
  LoadedObject object_;
};

/// One function from Builder::function, with a single integer argument.
class Function {
 public:
  Function(const Target& target, const std::function<Value(Builder&, Pointer, Value)>& body);

  std::int64_t operator()(void* pointer, std::int64_t integer = 0) const;

 private:
  std::unique_ptr<LoadedObject> object_;
};

}  // namespace kiln::cpu::test
