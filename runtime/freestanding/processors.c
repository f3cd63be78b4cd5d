#include "runtime/freestanding/processors.h"

#include "support/c_library.h"
#include "support/cgroup_folders.h"

// Room for Linux's limit of 8192 processors, where a cpu_set_t has 1024.
enum { kMaskWords = 128 };

// Reads the two numbers that a file starts with, and leaves 0 for any that is missing.
static void read_numbers(const char* folder, const char* name, long numbers[2]) {
  char text[KILN_PATH_BYTES];
  numbers[0] = numbers[1] = 0;
  if (snprintf(text, sizeof text, "%s/%s", folder, name) >= KILN_PATH_BYTES) return;
  FILE* file = fopen(text, "re");
  if (file == NULL) return;
  char* rest = fgets(text, sizeof text, file);
  for (int n = 0; n < 2 && rest != NULL; ++n) numbers[n] = strtol(rest, &rest, 10);
  fclose(file);
}

// Version 2 keeps the quota and its period in one file, and version 1 in two. No limit is "max"
// or -1.
static void tighten_quota(void* data, const char* folder) {
  long quota[2];
  read_numbers(folder, "cpu.max", quota);
  if (quota[0] == 0) {
    long period[2];
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    quota[1] = period[0];
  }
  if (quota[0] <= 0 || quota[1] <= 0) return;
  const int64_t allowed = (quota[0] - 1) / quota[1] + 1;
  int64_t* tightest = data;
  if (allowed < *tightest) *tightest = allowed;
}

int64_t kiln_processor_quota(const char* root) {
  int64_t tightest = INT64_MAX;
  kiln_for_each_cgroup(root, "cpu", tighten_quota, &tightest);
  return tightest;
}

static int64_t processors_in_mask(void) {
  uint64_t mask[kMaskWords] = {0};
  if (sched_getaffinity(0, sizeof mask, (cpu_set_t*)mask) != 0) {
    return sysconf(_SC_NPROCESSORS_ONLN);
  }
  int64_t count = 0;
  for (int word = 0; word < kMaskWords; ++word) {
    if (mask[word] != 0) count += __builtin_popcountll(mask[word]);
  }
  return count;
}

int64_t kiln_count_processors(void) {
  static int64_t known_quota;
  int64_t quota = __atomic_load_n(&known_quota, __ATOMIC_RELAXED);
  if (quota == 0) {
    quota = kiln_processor_quota("");
    __atomic_store_n(&known_quota, quota, __ATOMIC_RELAXED);
  }
  const int64_t count = processors_in_mask();
  return count < 1 ? 1 : count < quota ? count : quota;
}

void kiln_leave_processor(int processor) {
  uint64_t mask[kMaskWords];
  if (processor < 0 || processor >= 64 * kMaskWords || sched_getcpu() != processor ||
      sched_getaffinity(0, sizeof mask, (cpu_set_t*)mask) != 0) {
    return;
  }
  const uint64_t word = mask[processor / 64];
  mask[processor / 64] &= ~(UINT64_C(1) << (processor % 64));
  if (sched_setaffinity(0, sizeof mask, (cpu_set_t*)mask) != 0) return;
  mask[processor / 64] = word;
  sched_setaffinity(0, sizeof mask, (cpu_set_t*)mask);
}
