// The options that compile() and tune() share. All is inline, since the Python module uses it too.
#pragma once

#include <kiln/kernel.h>
#include <kiln/tune.h>

namespace kiln::tuner {

/// `to`, with every field of CompileOptions as `from` has it. Each is CompileOptions or
/// TuneOptions.
template <typename To, typename From>
To with_compile_options(To to, const From& from) {
  to.sizes = from.sizes;
  to.typical_sizes = from.typical_sizes;
  to.schedule = from.schedule;
  to.threads = from.threads;
  to.cache = from.cache;
  to.strided = from.strided;
  to.target = from.target;
  to.tf32 = from.tf32;
  to.fast_math = from.fast_math;
  to.max_variants = from.max_variants;
  return to;
}

inline CompileOptions compile_options_of(const TuneOptions& options) {
  CompileOptions result = with_compile_options(CompileOptions(), options);
  // This stops compiling if a field is added, which must then be copied above.
  [[maybe_unused]] const auto& [sizes, typical_sizes, schedule, threads, cache, strided, target,
                                tf32, fast_math, max_variants] = result;
  return result;
}

}  // namespace kiln::tuner
