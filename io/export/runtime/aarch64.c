// What the runtime needs of an AArch64 processor.
#include "cpu.h"

const long kiln_futex_call = 98;

void kiln_relax(void) { __asm__ volatile("isb"); }

uint64_t kiln_feature_word(int64_t word) {
  enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };
  return getauxval(word == 0 ? AT_HWCAP : AT_HWCAP2);
}
