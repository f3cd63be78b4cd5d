// Calls a kernel that was tuned and exported at build time.
#include <math.h>
#include <stdio.h>

#include "cos_cos.h"

int main(void) {
  enum { kCount = 100 };
  float x[kCount], y[kCount];
  for (int n = 0; n < kCount; ++n) x[n] = (float)n;
  if (cos_cos(kCount, x, y, NULL) != KILN_OK) {
    puts(kiln_last_error());
    return 1;
  }
  for (int n = 0; n < kCount; ++n) {
    if (fabs(y[n] - cos(cos(x[n]))) < 1e-6) continue;
    printf("y[%d] is %g\n", n, y[n]);
    return 1;
  }
  return 0;
}
