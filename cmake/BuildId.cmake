# Run with -P: writes OUTPUT, which defines kiln::build_id() as a hash of the SOURCES.

set(hashes "")
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 id "${hashes}")
string(SUBSTRING ${id} 0 32 id)
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "support/build_id.h"

const char* kiln::version() { return "@VERSION@"; }
const char* kiln::build_id() { return "@id@"; }
]] @ONLY)
