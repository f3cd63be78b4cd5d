// A caller's thread may flush denormals, round another way or trap. Kiln's results must not depend
// on that, nor on which thread computes them.
#pragma once

#include <cstdint>

namespace kiln {

/// Keeps this thread in IEEE 754's default mode while it lives.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : before_(read()) {
    if (is_foreign()) write(kDefault);
  }
  ~DefaultFloatMode() {
    if (is_foreign()) write(before_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  using Word = std::uint32_t;
  static constexpr Word kDefault = 0x1f80;
  /// Flags of what has happened, which are no part of the mode.
  static constexpr Word kFlags = 0x3f;
  static Word read() { return __builtin_ia32_stmxcsr(); }
  static void write(Word word) { asm volatile("ldmxcsr %0" : : "m"(word) : "memory"); }
#else
  using Word = std::uint64_t;
  static constexpr Word kDefault = 0;
  static constexpr Word kFlags = 0;
  static Word read() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#endif

  [[nodiscard]] bool is_foreign() const { return (before_ & ~kFlags) != kDefault; }

  Word before_;
};

}  // namespace kiln
