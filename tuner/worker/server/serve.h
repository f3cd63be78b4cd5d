// kiln-worker: compiles, times and verifies the tuner's candidates, so that a bad one cannot harm
// the caller. It answers the requests of tuner/worker/protocol.h on its standard input until that
// closes. With an argument, it runs the self-test of jit/self_test instead.
#pragma once

#include <kiln/visibility.h>

namespace kiln::tuner {

/// All of the program, which lives in libkiln with the compiler. Returns its exit status.
KILN_API int serve(const char* argument);

}  // namespace kiln::tuner
