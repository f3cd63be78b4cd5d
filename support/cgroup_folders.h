// Finding the control groups that limit this process. Exported kernels use this file too, so it is
// also C.
#pragma once

#include "support/c_library.h"

// Less than PATH_MAX, since a few such buffers lie on the stack of an exported kernel's caller.
enum { KILN_PATH_BYTES = 1024 };

/// Whether `name` is an item of the comma-separated `list`.
static inline bool kiln_is_listed(const char* name, const char* list) {
  const size_t length = strlen(name);
  for (const char* at = list; (at = strstr(at, name)) != NULL; ++at) {
    if ((at == list || at[-1] == ',') && strcspn(at, ",") == length) return true;
  }
  return false;
}

/// Calls `visit` with the folders of this process's cgroups (version 1 or 2) for a controller such
/// as "cpu", and with those of their ancestors, whose limits bind it too. `root` is where /proc and
/// /sys are found.
static inline void kiln_for_each_cgroup(const char* root, const char* controller,
                                        void (*visit)(void* data, const char* folder), void* data) {
  char line[KILN_PATH_BYTES];
  char folder[KILN_PATH_BYTES];
  if (snprintf(line, sizeof line, "%s/proc/self/cgroup", root) >= KILN_PATH_BYTES) return;
  FILE* groups = fopen(line, "re");
  if (groups == NULL) return;
  // Each line is "number:controllers:path", with no controllers in version 2.
  while (fgets(line, sizeof line, groups) != NULL) {
    char* controllers = strchr(line, ':');
    char* path = controllers != NULL ? strchr(++controllers, ':') : NULL;
    if (path == NULL) continue;
    *path++ = '\0';
    if (*controllers != '\0' && !kiln_is_listed(controller, controllers)) continue;
    // A container often sees its own group at the mount point, so the walk ends there.
    for (char* end = path + strcspn(path, "\n"); end != NULL; end = strrchr(path, '/')) {
      *end = '\0';
      const int length =
          snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, path);
      if (length < KILN_PATH_BYTES) visit(data, folder);
    }
  }
  fclose(groups);
}
