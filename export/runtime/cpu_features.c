#include "export/runtime/cpu_features.h"

#include "support/c_library.h"

#ifdef __x86_64__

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

uint64_t kiln_feature_word(KilnFeatureWord word) {
  switch (word) {
    case KILN_LEAF_1_ECX: return features(1, 0, kEcx);
    case KILN_LEAF_7_EBX: return features(7, 0, kEbx);
    case KILN_LEAF_7_ECX: return features(7, 0, kEcx);
    case KILN_LEAF_7_EDX: return features(7, 0, kEdx);
    case KILN_SUBLEAF_1_EAX: return features(7, 1, kEax);
    case KILN_SUBLEAF_1_EDX: return features(7, 1, kEdx);
    case KILN_EXTENDED_ECX: return features(0x80000001, 0, kEcx);
    default: return saved_registers();
  }
}

#else

uint64_t kiln_feature_word(KilnFeatureWord word) {
  return getauxval(word == KILN_HWCAP ? AT_HWCAP : AT_HWCAP2);
}

#endif
