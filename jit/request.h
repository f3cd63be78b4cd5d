// What compile(), tune() and explain() were asked for, checked and in the compiler's terms.
#pragma once

#include <kiln/kernel.h>

#include <optional>

#include "cache/store.h"
#include "planner/planner.h"
#include "runtime/sizes.h"
#include "runtime/target.h"

namespace kiln::jit {

struct Request {
  planner::Problem problem;
  /// The typical sizes that were given or declared. For the others, `problem` holds a guess.
  runtime::KnownSizes stated;
  runtime::Target target;
  schedules::Directives partial;
  /// Nothing if the cache is off.
  std::optional<cache::Store> store;
  /// Whether code that the cache lacks is an error.
  bool strict = false;
  /// As in CompileOptions.
  int max_variants = 0;
};

/// Nothing if it is off.
std::optional<cache::Store> store_of(const CacheOptions& options);

Request make_request(const Program& program, Device device, const CompileOptions& options);

/// For people, such as "Y (M = 512, K = 768)".
std::string label_of(const planner::Problem& problem);
/// The same with the classes, such as "Y (M in 129..512, K in 257..1024 by 16, N = 64)".
std::string label_of_class(const planner::Problem& problem);

/// The number of the tensor that a schedule or an option names, if the program has it.
std::optional<int> find_tensor(const ir::Program& program, const schedules::StageName& name);

}  // namespace kiln::jit
