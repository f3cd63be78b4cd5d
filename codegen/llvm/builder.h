// A small typed layer over LLVM, so that code which emits code reads like that code.
#pragma once

#include <kiln/dtype.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr.h"
#include "targets/cpu.h"

struct LLVMOpaqueValue;

namespace kiln::cpu {

class Builder;

/// A scalar (one lane) or a vector of any of the language's types; nothing if default-constructed.
/// Wherever several values meet, scalars are broadcast. A bool is a mask in registers and a byte
/// in memory, where any byte but 0 is true.
struct Value {
  Builder* builder = nullptr;
  LLVMOpaqueValue* raw = nullptr;
  DType type = i64;
  int lanes = 1;

  explicit operator bool() const { return raw != nullptr; }
};

/// An address. No alignment is assumed.
struct Pointer {
  LLVMOpaqueValue* raw = nullptr;
};

/// A mutable value, which optimisation turns into a register.
struct Variable {
  Pointer slot;
  DType type = i64;
  int lanes = 1;
};

enum class Output : std::uint8_t { object, llvm, assembly };

/// Builds one module. Each thread needs its own.
class Builder {
 public:
  explicit Builder(const Target& target);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  [[nodiscard]] const Target& target() const;

  /// Defines `i64 name(pointer, i64 x integers)`, which returns what `body` does, or 0 for nothing.
  /// With an empty name it is private. `body` may define other functions.
  Pointer function(std::string_view name, int integers,
                   const std::function<Value(Pointer, std::span<const Value>)>& body);
  /// A private `i64 function(pointer x pointers, i64 x integers)`. `body` is emitted only the first
  /// time that `name` is asked for.
  using Routine = std::function<Value(std::span<const Pointer>, std::span<const Value>)>;
  Pointer routine(const std::string& name, int pointers, int integers, const Routine& body);
  /// Calls `callee(pointers..., integers...)`. Gives its result, if it is one of the module's own.
  Value call(Pointer callee, std::span<const Pointer> pointers, std::span<const Value> integers);

  /// Verifies, optimises and compiles the module.
  std::string finish(Output output);

  // Control flow. Loops count up in i64 while below `end`, and LLVM never unrolls them.
  void loop(Value begin, Value end, std::int64_t step, const std::function<void(Value)>& body);
  /// Runs `body` for as long as `condition`, which is emitted before it, holds.
  void loop_while(const std::function<Value()>& condition, const std::function<void()>& body);
  /// The same, but it ends after a trip for which `body` gives true.
  void loop_until(Value begin, Value end, std::int64_t step,
                  const std::function<Value(Value)>& body);
  void branch(Value condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});
  /// A branch that is laid out as seldom taken.
  void rarely(Value condition, const std::function<void()>& then);

  Variable variable(Value initial);
  Value get(const Variable& variable);
  void set(const Variable& variable, Value value);

  // Constants.
  Value integer(std::int64_t value, DType type = i64);
  Value integers(std::span<const std::int64_t> values, DType type);
  Value real(double value, DType type);

  // Lanes. A pattern counts through `a` and then `b`, which may be nothing; -1 is any value.
  Value broadcast(Value value, int lanes);
  Value extract(Value vector, int lane);
  Value insert(Value vector, int lane, Value scalar);
  Value shuffle(Value a, Value b, std::span<const int> pattern);
  /// Whether any lane of a mask is set.
  Value any(Value mask);
  /// An i64 whose bit n is lane n of a mask.
  Value lane_bits(Value mask);

  // Memory. Offsets count elements of `type`, and may lead outside an object if never accessed.
  // A mask may be nothing; lanes that it excludes touch no memory, and load as 0.
  Pointer offset(Pointer base, Value elements, DType type);
  Pointer select(Value condition, Pointer a, Pointer b);
  Pointer load_pointer(Pointer at);
  Value are_same(Pointer a, Pointer b);
  /// The two do not overlap.
  void copy(Pointer to, Pointer from, Value bytes);
  void store_pointer(Pointer at, Pointer pointer);
  /// Uninitialised, aligned to 64, and in the function's frame wherever this is called.
  Pointer stack(std::int64_t bytes);
  /// Read-only, and kZeroBytes long.
  static constexpr std::int64_t kZeroBytes = 1024;
  Pointer zeros();
  Value load(Pointer at, DType type, int lanes = 1, Value mask = {});
  void store(Pointer at, Value value, Value mask = {});
  /// Offsets are i32 or i64. A scatter writes its lanes in order.
  Value gather(Pointer base, Value offsets, DType type, Value mask = {});
  void scatter(Pointer base, Value offsets, Value value, Value mask = {});
  /// A relaxed atomic store of an aligned scalar.
  void store_atomic(Pointer at, Value value);
  /// A whole vector, past the caches where its address and the target allow. Other threads are sure
  /// to see it only after finish_streaming().
  void store_past_cache(Pointer at, Value value);
  void finish_streaming();
  /// Into the first-level cache.
  void prefetch(Pointer at);

  struct State;
  /// LLVM's own objects, for the files that implement this layer.
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

/// Any elementwise operation, with the meaning given in ir/ops.def, giving a `type`. It is safe on
/// any bits, since idle lanes hold garbage.
Value apply(ir::Op op, DType type, std::span<const Value> operands);

/// a * b + c, fused where the target can.
Value multiply_add(Value a, Value b, Value c);

/// Rows of equal length to columns, by shuffles. The row count and length are powers of two.
std::vector<Value> transpose(std::span<const Value> rows);

// Shorthands for apply(). `&`, `|` and `!` work on masks too.
Value cast(DType type, Value a);
Value where(Value condition, Value a, Value b);
Value min(Value a, Value b);
Value max(Value a, Value b);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator<(Value a, Value b);
Value operator<=(Value a, Value b);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator!(Value a);

}  // namespace kiln::cpu
