// The self-test itself, which runs in kiln-worker.
#pragma once

namespace kiln::jit {

/// Speaks jit/self_test/protocol.h. The process should end afterwards, since its GPU may have
/// faulted.
void serve_self_test(int socket);

}  // namespace kiln::jit
