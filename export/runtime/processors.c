// How many threads are worth running. It follows jit/processors.cpp.
#include "cpu.h"

enum { kPathBytes = 1024, kMaskWords = 128 };

// The numbers that a file starts with, or 0 in their place.
static void read_numbers(const char* folder, const char* name, long numbers[2]) {
  char text[kPathBytes + 32];
  numbers[0] = numbers[1] = 0;
  snprintf(text, sizeof text, "%s/%s", folder, name);
  FILE* file = fopen(text, "re");
  if (file == NULL) return;
  char* rest = fgets(text, sizeof text, file);
  for (int n = 0; n < 2 && rest != NULL; ++n) numbers[n] = strtol(rest, &rest, 10);
  fclose(file);
}

// Version 2 keeps the quota and its period in one file, and version 1 in two.
static int64_t within_quota(int64_t count, const char* folder) {
  long quota[2];
  read_numbers(folder, "cpu.max", quota);
  if (quota[0] == 0) {
    long period[2];
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    quota[1] = period[0];
  }
  if (quota[0] <= 0 || quota[1] <= 0) return count;
  const int64_t allowed = (quota[0] - 1) / quota[1] + 1;
  return allowed < count ? allowed : count;
}

// `line` is "number:controllers:path", with no controllers in version 2.
static int64_t within_group(int64_t count, char* line) {
  char* controllers = strchr(line, ':');
  char* path = controllers != NULL ? strchr(++controllers, ':') : NULL;
  char* end = strchr(line, '\n');
  if (path == NULL || end == NULL) return count;
  *path++ = *end = '\0';
  char text[kPathBytes];
  snprintf(text, sizeof text, ",%s,", controllers);
  if (*controllers != '\0' && strstr(text, ",cpu,") == NULL) return count;
  // A container often sees its own group at the mount point, so the walk ends there.
  for (; end != NULL; end = strrchr(path, '/')) {
    *end = '\0';
    snprintf(text, sizeof text, "/sys/fs/cgroup/%s%s", controllers, path);
    count = within_quota(count, text);
  }
  return count;
}

int64_t kiln_count_processors(void) {
  uint64_t mask[kMaskWords] = {0};
  if (sched_getaffinity(0, sizeof mask, mask) != 0) return 1;
  int64_t count = 0;
  for (int word = 0; word < kMaskWords; ++word) count += __builtin_popcountll(mask[word]);

  FILE* groups = fopen("/proc/self/cgroup", "re");
  if (groups == NULL) return count;
  for (char line[kPathBytes]; fgets(line, sizeof line, groups) != NULL;) {
    count = within_group(count, line);
  }
  fclose(groups);
  return count;
}
