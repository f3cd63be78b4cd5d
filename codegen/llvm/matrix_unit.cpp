#include "codegen/llvm/matrix_unit.h"

#include <algorithm>
#include <array>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "support/fail.h"

namespace kiln::cpu {
namespace {

constexpr int kRowBytes = 4 * MatrixUnit::kSide;

// The registers' numbers. A band is the rows of the tile that one register holds.
int sums_at(int band, int vector) { return 2 * band + vector; }
int rows_at(int band) { return 4 + band; }
int columns_at(int vector) { return 6 + vector; }

LLVMValueRef private_global(Builder& builder, const char* name, LLVMValueRef initial) {
  LLVMValueRef global = LLVMAddGlobal(builder.state().module.get(), LLVMTypeOf(initial), name);
  LLVMSetInitializer(global, initial);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetAlignment(global, 64);
  return global;
}

void call(Builder& builder, std::string_view name, std::initializer_list<int> registers,
          std::initializer_list<LLVMValueRef> others = {}) {
  std::vector<LLVMValueRef> arguments;
  for (const int number : registers) arguments.push_back(builder.integer(number, i8).raw);
  arguments.insert(arguments.end(), others);
  const Builder::State& state = builder.state();
  state.call(state.intrinsic(fmt::format("llvm.x86.{}", name), {}), arguments);
}

// arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA), which gives 0 if it is granted.
Value ask_linux(Builder& builder) {
  const Builder::State& state = builder.state();
  LLVMTypeRef word = state.type_of(i64);
  LLVMValueRef function = LLVMGetNamedFunction(state.module.get(), "syscall");
  if (function == nullptr)
    function = LLVMAddFunction(state.module.get(), "syscall", LLVMFunctionType(word, &word, 1, 1));
  return {&builder, state.call(function, {builder.integer(158).raw, builder.integer(0x1023).raw,
                                          builder.integer(18).raw})};
}

}  // namespace

Value MatrixUnit::is_allowed(Builder& builder) {
  constexpr const char* kName = "matrix_unit.answer";
  const Value unasked = builder.integer(1);
  Pointer kept{LLVMGetNamedGlobal(builder.state().module.get(), kName)};
  if (kept.raw == nullptr) kept.raw = private_global(builder, kName, unasked.raw);

  const Value known = builder.load(kept, i64);
  LLVMSetAlignment(known.raw, sizeof(std::int64_t));
  LLVMSetOrdering(known.raw, LLVMAtomicOrderingMonotonic);
  const Variable answer = builder.variable(known);
  builder.rarely(known == unasked, [&] {
    builder.set(answer, ask_linux(builder));
    builder.store_atomic(kept, builder.get(answer));
  });
  return builder.get(answer) == builder.integer(0);
}

MatrixUnit::MatrixUnit(Builder& builder, const targets::MatrixInstruction& instruction, int rows,
                       int vectors)
    : builder_(builder), instruction_(instruction), rows_(rows), vectors_(vectors) {
  expect(instruction.family == targets::MatrixInstruction::Family::amx &&
             is_available(instruction, builder.target()),
         "a tile was planned for a matrix instruction that the target lacks");
  expect(rows <= kMostRows && vectors <= kMostVectors, "a tile is too large for the matrix unit");
  // The palette, then from byte 16 each register's width, and from byte 48 its height.
  std::array<char, 64> shapes = {1};
  const auto shape = [&](int number, int height) {
    shapes.at(16 + 2 * number) = kRowBytes;
    shapes.at(48 + number) = static_cast<char>(height);
  };
  for (int band = 0; band < bands(); ++band) {
    const int height = std::min(kSide, rows - band * kSide);
    for (int vector = 0; vector < vectors; ++vector) {
      shape(sums_at(band, vector), height);
      shape(rows_at(band), height);
      shape(columns_at(vector), kSide);
    }
  }
  LLVMValueRef table = private_global(
      builder, "matrix_unit.shapes",
      LLVMConstStringInContext2(builder.state().context.get(), shapes.data(), shapes.size(), 1));
  LLVMSetGlobalConstant(table, 1);
  // This clears the registers too.
  call(builder, "ldtilecfg", {}, {table});
}

void MatrixUnit::transfer(std::string_view intrinsic, int tile, Pointer at, Value stride) {
  call(builder_, intrinsic, {tile}, {at.raw, (stride << 2).raw});
}

void MatrixUnit::load_rows(Pointer first, Value row_stride) {
  for (int band = 0; band < bands(); ++band) {
    const Value skipped = row_stride * builder_.integer(std::int64_t{band} * kSide);
    transfer("tileloadd64", rows_at(band), builder_.offset(first, skipped, i32), row_stride);
  }
}

void MatrixUnit::load_columns(int vector, Pointer first, Value term_stride) {
  transfer("tileloadd64", columns_at(vector), first, term_stride);
}

void MatrixUnit::set_columns(int vector, std::span<const Value> terms) {
  const Pointer memory = scratch_memory();
  for (std::int64_t n = 0; n < std::ssize(terms); ++n) {
    builder_.store(builder_.offset(memory, builder_.integer(n * kSide), i32),
                   builder_.broadcast(terms[n], kSide));
  }
  load_columns(vector, memory, builder_.integer(kSide));
}

void MatrixUnit::multiply() {
  for (int band = 0; band < bands(); ++band) {
    for (int vector = 0; vector < vectors_; ++vector) {
      call(builder_, instruction_.name, {sums_at(band, vector), rows_at(band), columns_at(vector)});
    }
  }
}

Pointer MatrixUnit::scratch_memory() {
  Pointer& memory = builder_.state().scratch.back();
  if (memory.raw == nullptr)
    memory = builder_.stack(std::int64_t{kMostRows} * kMostVectors * kRowBytes);
  return memory;
}

std::vector<Value> MatrixUnit::finish() {
  const Pointer memory = scratch_memory();
  const auto at = [&](std::int64_t row, int vector) {
    return builder_.offset(memory, builder_.integer((row * vectors_ + vector) * kSide), i32);
  };
  for (int band = 0; band < bands(); ++band) {
    for (int vector = 0; vector < vectors_; ++vector) {
      transfer("tilestored64", sums_at(band, vector), at(std::int64_t{band} * kSide, vector),
               builder_.integer(std::int64_t{vectors_} * kSide));
    }
  }
  call(builder_, "tilerelease", {});

  std::vector<Value> sums;
  for (int row = 0; row < rows_; ++row) {
    for (int vector = 0; vector < vectors_; ++vector)
      sums.push_back(builder_.load(at(row, vector), i32, kSide));
  }
  return sums;
}

}  // namespace kiln::cpu
