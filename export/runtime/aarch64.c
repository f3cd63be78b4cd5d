// What the runtime needs of an AArch64 processor.
#include "cpu.h"

const long kiln_futex_call = 98;

void kiln_relax(void) { __asm__ volatile("isb"); }

static void set_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

uint64_t kiln_enter_default_floats(void) {
  uint64_t before = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(before));
  if (before != 0) set_mode(0);
  return before;
}

void kiln_leave_default_floats(uint64_t before) {
  if (before != 0) set_mode(before);
}

uint64_t kiln_feature_word(int64_t word) {
  enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };
  return getauxval(word == 0 ? AT_HWCAP : AT_HWCAP2);
}
