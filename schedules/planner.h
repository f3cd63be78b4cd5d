// The front door of this layer: from a program and a partial schedule to a complete one, and from
// that to the tile IR.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dsl/program_ir.h"
#include "schedules/directives.h"

namespace kiln::tile {
struct Module;
}

namespace kiln::schedules {

/// What scheduling needs to know of a GPU.
struct Gpu {
  /// The compute capability, as in sm_80.
  int capability = 80;
  int multiprocessors = 108;
  /// The most that one block may opt into.
  std::int64_t shared_bytes = std::int64_t{99} * 1024;
  /// Whether the caller lets products of f32 round their operands to TF32.
  bool tf32 = false;
};

/// What scheduling needs to know of the hardware.
struct Machine {
  int vector_bytes = 32;
  int vector_registers = 16;
  /// How many products one instruction sums in a lane: 1, 2 of 16-bit integers, or also 4 of bytes.
  int dot_terms = 2;
  /// Whether it sums products of bytes a whole tile at a time.
  bool has_matrix_unit = false;
  int threads = 1;
  /// Of one core.
  std::int64_t l1_bytes = std::int64_t{32} * 1024;
  std::int64_t l2_bytes = std::int64_t{512} * 1024;
  /// If there is one, the schedule is for it, and the fields above play no part.
  std::optional<Gpu> gpu;
};

struct Problem {
  std::shared_ptr<const ir::Program> program;
  /// For each size: its value if it is a constant of the kernel.
  std::vector<std::optional<std::int64_t>> fixed;
  /// For each size: the value to schedule for. The kernel is right for any other.
  std::vector<std::int64_t> typical;
  /// For each argument, inputs and then outputs: whether its outer strides are run-time values.
  /// Otherwise it is dense. Empty means that all are dense.
  std::vector<bool> strided;
  Machine machine;
  /// As in CompileOptions.
  bool fast_math = false;
};

/// A decision that planning took and could have taken otherwise, a user's `one_of` included.
struct Knob {
  /// Stable among the plans of one problem, though a knob may exist only in some of them.
  std::string name;
  /// At least two, the most promising first.
  std::vector<std::int64_t> options;
  std::int64_t chosen = 0;
};

/// Values for some knobs, by name. The others are derived from them. A value that is no longer
/// among its knob's options is ignored.
using Choices = std::map<std::string, std::int64_t>;

struct Layout;

struct Plan {
  /// The complete schedule, by canonical numbers: name-free, and planning it again gives it back.
  Directives numbered;
  /// The same by the user's names, as far as there are any.
  Directives named;
  /// In the order they were decided: structure first.
  std::vector<Knob> knobs;
  std::shared_ptr<const Layout> layout;
};

/// Fills in whatever `partial` leaves open. Throws ErrorCode::schedule if it cannot be followed.
Plan plan(const Problem& problem, const Directives& partial, const Choices& choices = {});

std::shared_ptr<const tile::Module> lower(const Plan& plan);

/// The loops of a lowered program, for people.
std::string to_text(const tile::Module& module);

}  // namespace kiln::schedules
