/// @file
/// Facts about sizes, which Kiln checks at each call and relies on everywhere else.
#pragma once

#include <kiln/expr.h>
#include <kiln/visibility.h>

namespace kiln {

/// Declares a comparison of arithmetic on sizes, or several joined by `&&`. A call whose sizes
/// break it is refused.
///
///     Size T("T"), D("D"), H("H");
///     require(T >= 1 && T <= 512);
///     require(D == H * 64);
///
/// The sizes that it mentions keep the fact, as do their copies and what has been made from them.
/// Operations on tensors use it from then on, and any Program that is then made with one of those
/// sizes has it. No other thread may be using them meanwhile, except through a Program.
///
/// Throws ErrorCode::program if it contradicts their other facts or their declared values.
KILN_API void require(const Operand& fact);

}  // namespace kiln
