// The steps of compile(), for explain(), the tuner and tests.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "codegen/backend.h"
#include "planner/planner.h"

namespace kiln::runtime {
class Executable;
}

namespace kiln::jit {

struct Candidate;
struct Request;
class Variants;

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
  /// Those of `executable`. Null if it serves every call itself.
  std::shared_ptr<const Variants> variants = {};
};

Kernel kernel_of(Compiled compiled);

/// Loads or compiles the request as one kernel, whatever its size.
Compiled compile_whole(const Request& request);

/// `object` must have been generated for `problem`, and for a target that `device` runs.
Kernel load_kernel(const planner::Problem& problem, std::string_view object, Device device,
                   const Provenance& provenance = {});

/// object_code(), then load_kernel(), with no cache.
Kernel build_kernel(const planner::Problem& problem, const planner::Plan& plan,
                    const codegen::Backend& backend, Device device);

/// Nothing unless the candidate's cache has its code.
std::optional<Compiled> load_stored(const Candidate& candidate);

/// Loads the candidate's code from its cache, or compiles it and stores it there. Nothing if it has
/// no plan. A strict request throws rather than compile.
std::optional<Compiled> load_or_compile(const Candidate& candidate);
/// The same for a candidate that has been planned and lowered already, and that is_refused() has
/// let pass.
Compiled load_or_compile(const Candidate& candidate, const planner::Plan& plan,
                         const tile::Module& module);
/// For a plan that may not be the candidate's own, and that is_refused() has let pass. Its code is
/// stored under the candidate's key, and taken from that of `twin`, if there is one and the cache
/// has it. A strict request gives nothing rather than compile.
std::optional<Compiled> load_or_compile_as(const Candidate& candidate, const Candidate* twin,
                                           const planner::Plan& plan, const tile::Module& module);

/// How many kernels this process has compiled, or had a worker compile for it.
std::int64_t compile_count();
void count_compile();

}  // namespace kiln::jit
