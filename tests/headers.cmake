# Run with -P. kiln/kiln.h in INCLUDE must include every public header, and those must need nothing
# but each other and the standard library, whose headers have no extension.

file(GLOB_RECURSE headers RELATIVE ${INCLUDE} ${INCLUDE}/*.h)
file(STRINGS ${INCLUDE}/kiln/kiln.h all REGEX "^#include")
foreach(header IN LISTS headers)
  list(FIND all "#include <${header}>" position)
  if(position EQUAL -1 AND NOT header MATCHES "^kiln/(kiln|visibility)\\.h$")
    message(SEND_ERROR "kiln/kiln.h does not include ${header}")
  endif()

  file(STRINGS ${INCLUDE}/${header} foreign REGEX "^ *# *include")
  list(FILTER foreign EXCLUDE REGEX "<(kiln/[a-z_/]+\\.h|[a-z_]+)>")
  if(foreign)
    message(SEND_ERROR "${header} needs a header that users may not have: ${foreign}")
  endif()
endforeach()
