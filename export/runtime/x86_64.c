// What the runtime needs of an x86-64 processor.
#include "cpu.h"

const long kiln_futex_call = 202;

void kiln_relax(void) { __builtin_ia32_pause(); }

enum { kDefaultMode = 0x1f80, kFlags = 0x3f };

static void set_mode(uint32_t mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

uint64_t kiln_enter_default_floats(void) {
  uint32_t before = 0;
  __asm__ volatile("stmxcsr %0" : "=m"(before));
  if ((before & ~kFlags) != kDefaultMode) set_mode(kDefaultMode);
  return before;
}

void kiln_leave_default_floats(uint64_t before) {
  if ((before & ~kFlags) != kDefaultMode) set_mode((uint32_t)before);
}

enum Register { kEax, kEbx, kEcx, kEdx };

static uint32_t cpuid(uint32_t leaf, uint32_t subleaf, enum Register which) {
  uint32_t registers[4];
  __asm__("cpuid"
          : "=a"(registers[kEax]), "=b"(registers[kEbx]), "=c"(registers[kEcx]),
            "=d"(registers[kEdx])
          : "a"(leaf), "c"(subleaf));
  return registers[which];
}

// Past its last leaf, a processor answers with another leaf's bits.
static uint32_t features(uint32_t leaf, uint32_t subleaf, enum Register which) {
  if (cpuid(leaf & 0x80000000, 0, kEax) < leaf) return 0;
  if (subleaf > 0 && cpuid(leaf, 0, kEax) < subleaf) return 0;
  return cpuid(leaf, subleaf, which);
}

// The registers that the operating system saves when it switches threads.
static uint32_t saved_registers(void) {
  const uint32_t osxsave = 1U << 27;
  if ((features(1, 0, kEcx) & osxsave) == 0) return 0;
  uint32_t low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

uint64_t kiln_feature_word(int64_t word) {
  switch (word) {
    case 0: return features(1, 0, kEcx);
    case 1: return features(7, 0, kEbx);
    case 2: return features(7, 0, kEcx);
    case 3: return features(7, 0, kEdx);
    case 4: return features(7, 1, kEax);
    case 5: return features(7, 1, kEdx);
    case 6: return features(0x80000001, 0, kEcx);
    default: return saved_registers();
  }
}
