// The tile IR: structured loops over blocks, with whole-box computations at the leaves.
//
// It says what is computed where, into which memory, and in what register tiles. The loops over the
// tiles, and the handling of partial tiles, are left to the back end. Expressions use `load`, whose
// value is a buffer's number, and never `read`. An index's number is its depth of nesting.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "graph/tensorization.h"
#include "ir/repeat.h"

namespace kiln::tile {

using graph::Reduction;
using graph::Role;
using ir::Expr;

/// Whose memory a buffer is, and how long it lives.
enum class Space : std::uint8_t {
  argument,   ///< The caller's.
  constant,   ///< Written when the constant inputs are bound, and read by calls.
  workspace,  ///< Lives from one top-level statement to a later one.
  local,      ///< One worker's own, from its Allocate to the end of the enclosing block.
  /// The back end's i64 scalar that is 0 until a `require` of this call has failed. Read only.
  fault_flag,
};

/// Memory of Kiln's own may be read, though not written, this many bytes past a valid element.
inline constexpr std::int64_t kSlack = 512;
inline constexpr std::int64_t kCacheLine = 64;

struct Buffer {
  std::string name;
  DType type = f32;
  Space space = Space::workspace;
  std::vector<Expr> shape;
  /// In elements. Those of Kiln's own buffers may leave room after each row.
  std::vector<Expr> strides;
  /// An argument's place among the kernel's inputs and outputs, or a constant's among those.
  int argument = -1;
  /// For Kiln's own memory: where it starts in its space, in bytes. A constant has its own address.
  Expr offset;

  [[nodiscard]] Expr bytes() const;
  /// Whether Kiln lays it out, so that it has an offset and kSlack.
  [[nodiscard]] bool is_own() const {
    return space != Space::argument && space != Space::fault_flag;
  }
};

struct Axis {
  std::string name;
  Role role = Role::free;
  ir::Range range;
  /// For a reduced axis: the part of `range` that matters, which may use the free axes.
  ir::Range unmasked;
  /// The elements that one register tile spans: separate accumulators, on a reduced axis.
  int tile = 1;
  /// How many tiles along a reduced axis one trip of its loop takes.
  int unroll = 1;
};

enum class StoreKind : std::uint8_t {
  plain,
  /// It may bypass the caches. Nothing reads it before the top-level statement has ended.
  non_temporal,
  /// Points that run at the same time may store to one element, and one of their values stays.
  atomic,
};

struct Store {
  int buffer = -1;
  std::vector<Expr> position;
  Expr value;
  Expr predicate;
  /// The idle lanes of its last vector fall in padding, and may be written.
  bool padded = false;
  StoreKind kind = StoreKind::plain;
};

/// How a reduction that sees one block of its axes at a time goes on from the last block.
struct Carry {
  /// Whether there was an earlier block. If so, `previous` is its state, one for each component.
  Expr resumes;
  std::vector<Expr> previous;
  /// Whether this is the last block. If not, `saves` are stored instead of the results.
  Expr finishes;
  std::vector<Store> saves;
};

/// Memory that will soon be needed, to be asked for line by line while a computation runs. It may
/// lie outside the buffer, since it is never accessed.
struct Prefetch {
  int buffer = -1;
  /// Rows of `row_lines` cache lines: where the first starts and how far apart they are, in
  /// elements.
  Expr offset;
  Expr row_stride;
  std::int64_t row_lines = 0;
  /// The lines to ask for, counted through the rows.
  std::int64_t first_line = 0;
  std::int64_t end_line = 0;
  /// How many of them go with each point that is computed, or each term of a reduction.
  double lines_per_point = 0;
};

/// For each point of the free axes: reduces over the others, if there is a reduction, and then
/// stores. All of a point's values are computed before any is stored.
struct Compute {
  std::string name;
  /// Axis n is index `first_index + n`.
  int first_index = 0;
  std::vector<Axis> axes;
  /// The axes from outermost to innermost. Those that are not free come last.
  std::vector<int> order;
  /// -1 for scalar code. Its tile is a multiple of `lanes`.
  int vector_axis = -1;
  int lanes = 1;
  Reduction reduction;
  std::optional<Carry> carry;
  std::vector<Store> stores;
  /// Several points may have the same position, and a value may load the element that it replaces.
  bool scatters = false;
  std::vector<Prefetch> prefetches;
  /// Set if the reduction runs on a matrix instruction. tile/contraction.h has the rules.
  std::optional<graph::Tensorization> contraction;
  /// On a GPU: how many blocks of the operands that it reads from local buffers may be there or on
  /// their way at once. 1 is no pipeline.
  int pipeline_stages = 1;

  [[nodiscard]] std::set<int> written_buffers() const;
  [[nodiscard]] std::vector<Expr> expressions() const;
  /// Changes every expression but the axes' ranges.
  void rewrite(const std::function<Expr(const Expr&)>& change);
};

/// Sorts rows of keys in rising order. Equal keys keep their order, -0 equals 0, and NaN is last.
/// Its buffers are Kiln's own, and dense, and all dimensions but their last count the rows.
/// tile/sorts.h says how large they are.
struct Sort {
  std::string name;
  /// Of i32 or i64. Unless it `gives_positions`, they may be f32 or f64 too. It may overwrite them.
  int keys = -1;
  /// For each row, the keys in order, or the i64 positions at which they stood.
  int results = -1;
  int scratch = -1;
  bool gives_positions = false;
  Expr rows;
  /// The keys in each row, and how many of the least are wanted. That is no more than there are,
  /// and is all of them unless it `gives_positions`.
  Expr length;
  Expr count;
  /// On a CPU: how many threads may share each row. If several, it is a top-level statement, as it
  /// always is on a GPU.
  std::int64_t parts = 1;
};

struct Statement;
using Block = std::vector<Statement>;

/// What the trips of a loop are.
enum class Trips : std::uint8_t {
  blocks,   ///< The blocks of an axis, or the parts of a split reduction.
  borders,  ///< The slabs that were peeled off round a computation's interior.
  flush,    ///< One or none: the move of a long sum's state into its f64 total, when that is due.
};

/// Counts from 0. A parallel loop is at the top level, or is all the body of another.
struct Loop {
  std::string name;
  int index = 0;
  Expr count;
  bool parallel = false;
  Block body;
  Trips trips = Trips::blocks;
  /// For a parallel loop on a GPU: whether each thread block takes several trips, and how many
  /// neighbouring trips should run as one cluster.
  bool persistent = false;
  int cluster = 1;
};

struct Allocate {
  int buffer = -1;
};

struct Statement : std::variant<Loop, Allocate, Compute, Sort> {
  using variant::variant;
};

struct Module {
  std::shared_ptr<const ir::Program> program;
  std::vector<Buffer> buffers;
  /// What binding the constant inputs does, and what a call does.
  Block prepare;
  Block run;
  /// The workspace holds `shared_bytes`, and then `local_bytes` for each worker.
  Expr shared_bytes;
  Expr local_bytes;
  /// The same for the workspace of `prepare`, of which nothing lasts into a call.
  Expr binding_shared_bytes;
  Expr binding_local_bytes;
  /// The room that each constant buffer needs, with its slack.
  std::vector<Expr> constant_bytes;
  /// The loops round statements of `run`, which only a module that was linked for export has. The
  /// buffers that they move are arguments, numbered after the caller's.
  std::vector<ir::Repeat> repeats = {};
};

/// The module whose call does, in a workspace of its own, what binding this one does.
Module binding_of(Module module);

/// Calls `visit` for each statement, at any depth, in order.
void for_each_statement(std::span<const Statement> block,
                        const std::function<void(const Statement&)>& visit);

/// Every expression in the statements, those of loops and ranges included.
std::vector<Expr> expressions_in(std::span<const Statement> block);

/// The distinct buffers that the statements read or write.
std::vector<int> buffers_in(std::span<const Statement> block);

/// Throws an internal error if the module breaks a rule stated here.
void verify(const Module& module);

/// The loops, for people.
std::string to_text(const Module& module);

}  // namespace kiln::tile
