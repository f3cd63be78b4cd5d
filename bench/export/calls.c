// The exported kernels' side of the contest.
#include <stdio.h>
#include <stdlib.h>

#include "linear_gelu.h"
#include "tiny_add.h"

static void require(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", kiln_last_error());
  exit(1);
}

void call_linear_gelu(float* const* arrays, int threads) {
  require(
      linear_gelu(arrays[0], arrays[1], arrays[2], arrays[3], &(kiln_options){.threads = threads}));
}

void call_tiny_add(float* const* arrays, int threads) {
  require(tiny_add(arrays[0], arrays[1], arrays[2], &(kiln_options){.threads = threads}));
}
