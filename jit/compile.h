// The steps of compile(), for explain(), the tuner and tests.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "codegen/backend.h"
#include "planner/planner.h"

namespace kiln::runtime {
class Executable;
}

namespace kiln::jit {

struct Candidate;

/// Lowers and generates.
codegen::ObjectCode object_code(const planner::Plan& plan, const codegen::Backend& backend);

/// What a kernel tells about itself.
struct Provenance {
  /// A kernel that was loaded from the cache is planned only if this is called.
  std::function<Schedule()> schedule = [] { return Schedule(); };
  ScheduleOrigin origin = ScheduleOrigin::given;
  bool from_cache = false;
};

/// All that a Kernel is made of.
struct Compiled {
  std::shared_ptr<const runtime::Executable> executable;
  Provenance provenance = {};
  /// The same program, scheduled for other values of the sizes that are read at each call.
  std::vector<std::shared_ptr<const runtime::Executable>> alternatives = {};
};

Kernel kernel_of(Compiled compiled);

/// `object` must have been generated for `problem`, and for a target that `device` runs.
Kernel load_kernel(const planner::Problem& problem, std::string_view object, Device device,
                   const Provenance& provenance = {});

/// object_code(), then load_kernel(), with no cache.
Kernel build_kernel(const planner::Problem& problem, const planner::Plan& plan,
                    const codegen::Backend& backend, Device device);

/// Loads the candidate's code from its cache, or compiles it and stores it there. Nothing if it has
/// no plan. A strict request throws rather than compile.
std::optional<Compiled> load_or_compile(const Candidate& candidate);
/// The same for a candidate that has been planned and lowered already, and that is_refused() has
/// let pass.
Compiled load_or_compile(const Candidate& candidate, const planner::Plan& plan,
                         const tile::Module& module);

/// How many kernels this process has compiled, or had a worker compile for it.
std::int64_t compile_count();
void count_compile();

}  // namespace kiln::jit
