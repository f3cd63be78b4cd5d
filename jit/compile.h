// The steps of compile(), for explain(), the tuner and tests.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "jit/target.h"
#include "planner/planner.h"

namespace kiln::runtime {
struct Executable;
}

namespace kiln::jit {

struct Candidate;

/// Lowers and generates.
std::string object_code(const planner::Plan& plan, const Target& target);

/// What a kernel tells about itself.
struct Provenance {
  /// A kernel that was loaded from the cache is planned only if this is called.
  std::function<Schedule()> schedule = [] { return Schedule(); };
  ScheduleOrigin origin = ScheduleOrigin::given;
  bool from_cache = false;
};

Kernel kernel_of(runtime::Executable executable);

/// `object` must have been generated for `problem`, and for a target that `device` runs.
Kernel load_kernel(const planner::Problem& problem, std::string_view object, Device device,
                   const Provenance& provenance = {});

/// object_code(), then load_kernel(), with no cache.
Kernel build_kernel(const planner::Problem& problem, const planner::Plan& plan,
                    const Target& target);

/// Loads the candidate's code from its cache, or compiles it and stores it there. Nothing if it has
/// no plan. A strict request throws rather than compile.
std::optional<runtime::Executable> obtain_executable(const Candidate& candidate);

/// How many kernels this process has compiled, or had a worker compile for it.
std::int64_t compile_count();
void count_compile();

}  // namespace kiln::jit
