// A caller's thread may flush denormals, round another way or trap. Kiln's results must not depend
// on that, nor on which thread computes them. Exported kernels use this file too, so it is also C.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __x86_64__

typedef uint32_t KilnFloatMode;
#define KILN_DEFAULT_FLOAT_MODE 0x1f80U
// The bits that record past exceptions, which are no part of the mode.
#define KILN_FLOAT_FLAGS 0x3fU

static inline KilnFloatMode kiln_float_mode(void) {
  KilnFloatMode mode;
  __asm__ volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

static inline void kiln_set_float_mode(KilnFloatMode mode) {
  __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

#else

typedef uint64_t KilnFloatMode;
#define KILN_DEFAULT_FLOAT_MODE 0UL
#define KILN_FLOAT_FLAGS 0UL

static inline KilnFloatMode kiln_float_mode(void) {
  KilnFloatMode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void kiln_set_float_mode(KilnFloatMode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#endif

static inline bool kiln_is_default_float_mode(KilnFloatMode mode) {
  return (mode & ~KILN_FLOAT_FLAGS) == KILN_DEFAULT_FLOAT_MODE;
}

/// Puts this thread in IEEE 754's default mode, and returns the mode to restore.
static inline KilnFloatMode kiln_enter_default_float_mode(void) {
  const KilnFloatMode before = kiln_float_mode();
  if (!kiln_is_default_float_mode(before)) kiln_set_float_mode(KILN_DEFAULT_FLOAT_MODE);
  return before;
}

static inline void kiln_restore_float_mode(KilnFloatMode before) {
  if (!kiln_is_default_float_mode(before)) kiln_set_float_mode(before);
}

#ifdef __cplusplus
namespace kiln {

/// Keeps this thread in IEEE 754's default mode while it lives.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : before_(kiln_enter_default_float_mode()) {}
  ~DefaultFloatMode() { kiln_restore_float_mode(before_); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  KilnFloatMode before_;
};

}  // namespace kiln
#endif
