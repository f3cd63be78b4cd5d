# Run with -P. Writes OUTPUT, which defines runtime_file() of embedded.h for the folder RUNTIME.

file(READ ${RUNTIME}/generated/sources.sha256 recorded)
file(GLOB sources RELATIVE ${RUNTIME} ${RUNTIME}/*.c ${RUNTIME}/*.h)
foreach(source IN LISTS sources)
  file(SHA256 ${RUNTIME}/${source} hash)
  if(NOT recorded MATCHES ${hash})
    message(FATAL_ERROR "${RUNTIME}/${source} has changed: run scripts/export-runtime")
  endif()
endforeach()

set(cases "")
file(GLOB names RELATIVE ${RUNTIME} ${RUNTIME}/*.h ${RUNTIME}/*.cuh ${RUNTIME}/generated/*.ll)
foreach(name IN LISTS names)
  file(READ ${RUNTIME}/${name} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"export/embedded.h\"
#include \"support/fail.h\"

std::string_view kiln::exporting::runtime_file(std::string_view name) {
${cases}  internal_error(\"the runtime has no such file\");
}
")
