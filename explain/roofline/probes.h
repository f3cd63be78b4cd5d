// Probes: microbenchmarks that measure a machine's ceilings.
#pragma once

#include "explain/roofline/ceilings.h"
#include "runtime/target.h"
#include "targets/cpu.h"

namespace kiln::analysis {

/// The part of their time, just now, that so many threads lose to other work.
double busy_share(int threads);

/// The target must run here. It is measured once in a process for each count of threads, in about
/// half a second, and once more if that was while the machine was busy and now it is not. Each
/// figure is the best of several tries, since noise only ever lowers it.
Ceilings ceilings_of(const runtime::Target& target, int threads, bool is_busy);

// These two give the peaks and the levels, and the first the cost of a launch too.
Ceilings probe_cpu(const cpu::Target& target, int threads);

struct GpuEffort {
  /// Of each arithmetic loop, in each thread.
  int trips = 2048;
  int blocks_a_multiprocessor = 8;
  /// What is read for each level, as a multiple of the usual amount.
  double bytes = 1;
};
Ceilings probe_gpu(const runtime::Target& target, const GpuEffort& effort = {});

}  // namespace kiln::analysis
