# kiln_export(<library> PROGRAM <file>
#             [NAME <function>] [TARGET <instruction set>] [SIZES <name>=<n>...] [DYNAMIC <name>...]
#             [SCHEDULE <file>] [THREADS <n>] [TUNE <time>] [CACHE <file>] [TF32]
#             [FAST_MATH] [WGMMA])
#
# Runs `kiln export` at build time. What links <library> gets the kernel and its header, and nothing
# of Kiln. The keywords are that command's options, and NAME is <library> unless it is given. A
# TARGET such as sm_80 needs the CUDA language. WGMMA builds a TARGET of sm_90 for sm_90a, so that
# it uses TMA and wgmma. Set KILN_EXECUTABLE to use a particular `kiln`.

include_guard(GLOBAL)

function(kiln_export library)
  cmake_parse_arguments(PARSE_ARGV 1 given
    "TF32;FAST_MATH;WGMMA" "PROGRAM;NAME;TARGET;SCHEDULE;THREADS;TUNE;CACHE" "SIZES;DYNAMIC")
  if(DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_export(${library}) does not know: ${given_UNPARSED_ARGUMENTS}")
  elseif(DEFINED given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "kiln_export(${library}) needs a value after ${given_KEYWORDS_MISSING_VALUES}")
  elseif(NOT DEFINED given_PROGRAM)
    message(FATAL_ERROR "kiln_export(${library}) needs a PROGRAM")
  elseif(given_WGMMA AND NOT "${given_TARGET}" STREQUAL "sm_90")
    message(FATAL_ERROR "kiln_export(${library}) takes WGMMA only with TARGET sm_90")
  endif()

  if(KILN_EXECUTABLE)
    find_program(kiln_export_path ${KILN_EXECUTABLE} NO_CACHE NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(kiln ${kiln_export_path})
  elseif(CMAKE_CROSSCOMPILING OR NOT TARGET kiln::cli)
    find_program(KILN_EXECUTABLE kiln NO_CMAKE_FIND_ROOT_PATH
      DOC "Kiln's command line, for the machine that builds")
    if(NOT KILN_EXECUTABLE)
      message(FATAL_ERROR "kiln_export(${library}) needs a `kiln` that runs here. Set KILN_EXECUTABLE "
                          "to one, or install Boost.Program_options so that Kiln builds its own.")
    endif()
    set(kiln ${KILN_EXECUTABLE})
  else()
    set(kiln kiln::cli)
  endif()

  if(CMAKE_CROSSCOMPILING AND NOT DEFINED given_TARGET)
    if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
      message(FATAL_ERROR "kiln_export(${library}) needs a TARGET in a cross build, such as avx2")
    endif()
    set(given_TARGET neon)
  endif()
  if(NOT DEFINED given_NAME)
    string(MAKE_C_IDENTIFIER ${library} given_NAME)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/kiln_exports/${library})

  # The user's own cache would be an input that the build knows nothing of.
  set(inputs PROGRAM SCHEDULE)
  if(NOT DEFINED given_CACHE)
    set(given_CACHE ${CMAKE_BINARY_DIR}/kiln_exports/cache.db)
  elseif(NOT DEFINED given_TUNE)
    list(APPEND inputs CACHE)
  endif()
  cmake_path(ABSOLUTE_PATH given_CACHE)
  set(depends ${kiln})
  foreach(input IN LISTS inputs)
    if(DEFINED given_${input})
      cmake_path(ABSOLUTE_PATH given_${input})
      list(APPEND depends ${given_${input}})
    endif()
  endforeach()

  set(options --output ${folder})
  foreach(option IN ITEMS name target schedule threads tune cache dynamic)
    string(TOUPPER ${option} keyword)
    foreach(value IN LISTS given_${keyword})
      list(APPEND options --${option} ${value})
    endforeach()
  endforeach()
  foreach(size IN LISTS given_SIZES)
    list(APPEND options --size ${size})
  endforeach()
  if(given_TF32)
    list(APPEND options --tf32)
  endif()
  if(given_FAST_MATH)
    list(APPEND options --fast-math)
  endif()
  # Ninja runs the jobs of its console one at a time, so that searches do not time each other.
  set(alone "")
  if(DEFINED given_TUNE)
    set(alone USES_TERMINAL)
  endif()

  set(header ${folder}/${given_NAME}.h)
  set(code ${folder}/lib${given_NAME}.a)
  set(architecture "")
  if("${given_TARGET}" MATCHES "^sm_([0-9]+)$")
    set(architecture ${CMAKE_MATCH_1})
    set(code ${folder}/${given_NAME}.cu)
  endif()
  add_custom_command(
    OUTPUT ${header} ${code}
    COMMAND ${kiln} export ${given_PROGRAM} ${options}
    DEPENDS ${depends}
    COMMENT "Exporting the kernel ${given_NAME}"
    VERBATIM ${alone})

  if(architecture)
    if(NOT CMAKE_CUDA_COMPILER_LOADED)
      message(FATAL_ERROR "kiln_export(${library}) is for a GPU: call enable_language(CUDA) first")
    endif()
    if(given_WGMMA)
      # Later GPUs cannot run code for sm_90a, and take the PTX.
      set(architecture 90a-real 90-virtual)
    endif()
    add_library(${library} STATIC ${code} ${header})
    set_target_properties(${library} PROPERTIES
      CUDA_ARCHITECTURES "${architecture}" POSITION_INDEPENDENT_CODE ON)
    target_compile_features(${library} PRIVATE cuda_std_17)
    target_compile_options(${library} PRIVATE --fmad=false)
  else()
    add_custom_target(${library}_export DEPENDS ${header} ${code})
    add_library(${library} INTERFACE)
    add_dependencies(${library} ${library}_export)
    target_link_libraries(${library} INTERFACE ${code} m pthread)
  endif()
  target_include_directories(${library} INTERFACE ${folder})
endfunction()
