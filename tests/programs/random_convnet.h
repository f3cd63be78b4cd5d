// Random convolutional networks of one to three spatial dimensions, spelled in several ways.
#pragma once

#include "tests/programs/random_program.h"

namespace kiln::testing {

enum class Channels : std::uint8_t { first, last };

/// Its filters are constant inputs, as [out, in / groups, window...]. A seed gives the same result
/// on every machine.
RandomProgram random_convnet(std::uint64_t seed, Channels channels);

}  // namespace kiln::testing
