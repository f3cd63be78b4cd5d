// The flag that a failed `require` raises, as a buffer that a CPU kernel can read.
#pragma once

namespace kiln::tile {

/// The Buffer::argument of an i64 scalar that is 0 until an access of this call has failed.
inline constexpr int kFaultFlag = -2;

}  // namespace kiln::tile
