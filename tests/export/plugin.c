// A shared library with a kernel in it.
#include "wide.h"

kiln_status plugin_wide(const float* x, float* y, const kiln_options* options) {
  return wide(x, y, options);
}
