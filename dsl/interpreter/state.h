// What the interpreter has computed so far. elements.cpp computes maps and scatters, and loops.cpp
// what loops carry.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "dsl/interpreter/evaluator.h"
#include "dsl/interpreter/interpreter.h"

namespace kiln::ir::interpreter {

/// Evaluation recurses into the tensors that it reads, up to this many nodes deep.
inline constexpr int kDeepestRecursion = 400;

/// The elements of one tensor that have been computed. A spot check touches few of a large one's.
class Memo {
 public:
  static constexpr std::int64_t kPageSize = 32;

  /// Sets `is_new` if this took a new page.
  std::optional<Value>& at(std::int64_t position, bool& is_new);

  /// It keeps no table of pages, since there may be a Memo for each of many steps.
  bool is_sparse = false;

 private:
  using Page = std::array<std::optional<Value>, kPageSize>;
  static constexpr std::size_t kNearPages = std::size_t{1} << 17;

  std::vector<std::unique_ptr<Page>> near_;
  std::unordered_map<std::size_t, std::unique_ptr<Page>> far_;
};

/// A scatter's writes, by the position that they hit.
struct Writes {
  std::int64_t done = 0;
  /// One went to a position that is itself unstable.
  bool anywhere = false;
  std::unordered_map<std::int64_t, std::vector<Value>> values;
};

struct Stage {
  std::optional<Evaluator> evaluator;
  Memo memo;
  Writes writes;
};

struct Frame;

/// One execution of a loop. Any step of it may be abandoned, and taken up again.
struct Run {
  /// The next value of a carried tensor, at all positions or only at some.
  struct Update {
    bool is_planned = false;
    std::optional<std::vector<std::int64_t>> positions;
    std::vector<Value> values;
  };

  int loop = -1;
  Frame* outer = nullptr;
  std::int64_t count = 0;
  /// It computes whole steps, and keeps only the latest. Otherwise it computes just the elements
  /// that are asked for, and keeps a frame for each step.
  bool is_whole = true;
  std::vector<std::unique_ptr<Frame>> frames = {};

  // The rest is for whole steps.
  std::int64_t done = 0;
  /// Its `until` could have gone either way.
  bool is_unstable = false;
  std::vector<std::vector<Value>> carried = {};
  std::vector<Update> updates = {};
};

/// The tensors of one step of a loop, or those that are in no loop.
struct Frame {
  /// Null outside loops.
  Run* run = nullptr;
  std::int64_t step = 0;
  /// Tells its inexact values from those of other steps.
  std::uint64_t identity = 0;
  /// The number of the tensor that `stages` begins with.
  int first = 0;
  std::vector<Stage> stages = {};
  std::map<int, Run> runs = {};
};

// Thrown to abandon an evaluation. Neither is a failure, and neither leaves the interpreter.
struct OutOfWork {};
struct Needed {
  Frame* frame;
  int tensor;
  std::int64_t position;
};

}  // namespace kiln::ir::interpreter

namespace kiln::ir {

struct Interpreter::State final : Environment {
  using Frame = interpreter::Frame;
  using Run = interpreter::Run;

  State(const Program& program, std::span<const std::int64_t> sizes, std::span<const Buffer> inputs,
        const InterpreterOptions& options);

  Value read(int tensor, std::span<const std::int64_t> position) override;
  void spend(std::int64_t work) override {
    if (work_left < work) throw interpreter::OutOfWork{};
    work_left -= work;
  }

  void check_argument(int tensor, const Buffer& buffer) const;
  std::int64_t locate(int tensor, std::span<const std::int64_t> position, bool is_write) const;
  /// An element of a tensor that is in no loop, however deep its sources lie.
  Value request(int tensor, std::int64_t position);
  /// An element of any tensor that `reader` can see.
  Value fetch(Frame& reader, int tensor, std::int64_t position);
  Value element(Frame& frame, int tensor, std::int64_t position);
  Value compute(Frame& frame, int tensor, std::int64_t position);
  Evaluator& evaluator_in(Frame& frame, int tensor);
  Value scattered(Frame& frame, int tensor, std::int64_t position);
  const interpreter::Writes& writes_of(Frame& frame, int tensor);

  Run& run_in(Frame& frame, int loop);
  [[nodiscard]] double work_of_step(int loop) const;
  std::unique_ptr<Frame> make_frame(Run& run, std::int64_t step);
  /// The value that is carried into `step`, which may be one past the last.
  Value carried_into(Run& run, std::int64_t step, std::size_t slot, std::int64_t position);
  Value last_by_elements(Run& run, std::size_t slot, std::int64_t position);
  Value last_by_steps(Run& run, std::size_t slot, std::int64_t position);
  void take_step(Run& run);
  std::optional<std::vector<std::int64_t>> written_positions(Frame& frame,
                                                             const CarriedInfo& carried);

  /// What is the same in every step.
  struct Common {
    std::vector<std::int64_t> shape;
    std::int64_t count = 1;
    /// Each step of a loop has a copy.
    std::optional<Evaluator> evaluator;
    /// Where a `carried` or a `last` tensor is listed.
    int loop = -1;
    std::size_t slot = 0;
  };

  const Program& program;
  std::vector<Buffer> inputs;
  std::vector<Common> tensors;
  std::vector<std::int64_t> step_counts;
  Frame outside;
  /// That of the definition which is being evaluated.
  Frame* current = &outside;
  std::int64_t work_left = 0;
  int depth = 0;
};

}  // namespace kiln::ir
