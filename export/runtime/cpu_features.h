// Reading the bits that say what this processor can do. export/features.cpp knows their meanings.
#pragma once

#include <stdint.h>

typedef enum {
  // x86-64: registers of CPUID, by leaf or by subleaf of leaf 7, and XCR0.
  KILN_LEAF_1_ECX,
  KILN_LEAF_7_EBX,
  KILN_LEAF_7_ECX,
  KILN_LEAF_7_EDX,
  KILN_SUBLEAF_1_EAX,
  KILN_SUBLEAF_1_EDX,
  KILN_EXTENDED_ECX,
  KILN_SAVED_REGISTERS,
  // AArch64: entries of the auxiliary vector.
  KILN_HWCAP,
  KILN_HWCAP2
} KilnFeatureWord;

uint64_t kiln_feature_word(KilnFeatureWord word);
