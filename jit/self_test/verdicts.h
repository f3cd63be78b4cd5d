// What is known of a GPU's TMA and wgmma. A verdict holds for one model of GPU, driver, NVRTC and
// build of Kiln, and is shared among threads, and through the cache among processes.
#pragma once

#include <kiln/device.h>

#include <optional>

#include "cache/store.h"
#include "jit/self_test/protocol.h"

namespace kiln::jit {

/// KILN_WGMMA, which overrides any verdict. Throws ErrorCode::argument unless it is 0, 1 or unset.
std::optional<bool> wgmma_setting();

/// Whether the device has the features that the self-test is for.
bool has_self_test(Device device);

/// The cache's, or else that of a test by this process, which it then stores. It runs no test.
std::optional<Verdict> known_verdict(Device device, const std::optional<cache::Store>& store);

/// The known one, or else that of a new test, with a warning unless it passes.
Verdict verdict_for(Device device, const std::optional<cache::Store>& store);

/// That of a new test. It replaces the known one, unless its result is unknown.
Verdict retest(Device device, const std::optional<cache::Store>& store);

}  // namespace kiln::jit
