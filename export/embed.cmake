# Run with -P. Writes OUTPUT, which defines runtime_file() of embedded.h, from the sources in ROOT.

set(runtime export/runtime)
file(STRINGS ${ROOT}/${runtime}/generated/sources.sha256 lines)
foreach(line IN LISTS lines)
  string(REGEX REPLACE "^[0-9a-f]+  " "" source "${line}")
  file(SHA256 ${ROOT}/${source} hash)
  if(NOT line STREQUAL "${hash}  ${source}")
    message(FATAL_ERROR "${source} has changed: run scripts/export-runtime")
  endif()
endforeach()

set(cases "")
file(GLOB names RELATIVE ${ROOT}
  ${ROOT}/${runtime}/*.h ${ROOT}/${runtime}/*.cuh ${ROOT}/${runtime}/generated/*.ll)
foreach(name IN LISTS names ITEMS
        ir/size_checks.h runtime/freestanding/call_checks.h codegen/cuda/tma_rules.h)
  file(READ ${ROOT}/${name} text)
  string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"export/embedded.h\"
#include \"support/fail.h\"

std::string_view kiln::exporting::runtime_file(std::string_view name) {
${cases}  internal_error(\"the runtime has no such file\");
}
")
