// The C functions of an exported kernel. The header declares them from this, and a library or a .cu
// file defines them from it, as wrappers of those in export/runtime/calls.h.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "planner/planner.h"

namespace kiln::exporting {

struct Parameter {
  enum class Kind : std::uint8_t {
    /// Passed on as it is, ahead of the runtime's arrays.
    handle,
    /// `places` has its number in the program.
    size,
    /// `places` has the arguments that it is: two for an output in place.
    array,
    options,
  };

  Kind kind = Kind::handle;
  std::string type;
  std::string name;
  std::vector<int> places = {};
  /// For the header's comment.
  std::string meaning = {};
};

struct Function {
  enum class Job : std::uint8_t { bind, call, workspace_bytes, release };

  Job job = Job::call;
  std::string name;
  std::vector<Parameter> parameters;

  [[nodiscard]] std::string_view runtime_function() const;
  [[nodiscard]] bool takes_arrays() const { return job == Job::bind || job == Job::call; }
};

/// When a size gets its value. As in export/runtime/description.h.
enum class BindingTime : std::uint8_t { exported, bound, called };

struct Interface {
  std::string name;
  planner::Problem problem;
  /// For each size.
  std::vector<BindingTime> binding_times;
  bool has_constants = false;
  std::vector<Function> functions;
};

Interface interface_of(const std::string& name, const planner::Problem& problem);

/// In C, wrapped to 100 columns, with no semicolon.
std::string prototype(const Function& function);

}  // namespace kiln::exporting
