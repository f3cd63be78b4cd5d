# Run with -P. A file in one of the LAYERS of ROOT may include only its own layer and those before
# it. No file of codegen/ may reach planner/, even through other headers: a back end is told all that
# was decided by the tile IR.

cmake_minimum_required(VERSION 3.22)

set(allowed "")
foreach(layer IN LISTS LAYERS)
  list(APPEND allowed ${layer})
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${layer}/*.h ${ROOT}/${layer}/*.cpp
    ${ROOT}/${layer}/*.c ${ROOT}/${layer}/*.cuh)
  if(NOT files)
    message(SEND_ERROR "The layer ${layer} has no sources")
  endif()
  foreach(file IN LISTS files)
    # A name without a folder is that of a file beside this one.
    file(STRINGS ${ROOT}/${file} headers REGEX "^ *# *include *\"[^\"]*/")
    list(TRANSFORM headers REPLACE "^[^\"]*\"([^\"]*)\".*" "\\1")
    set(includes_${file} ${headers})
    foreach(header IN LISTS headers)
      string(REGEX REPLACE "/.*" "" folder ${header})
      if(NOT folder IN_LIST allowed)
        message(SEND_ERROR "${file} includes ${header}, which is in no layer before ${layer}")
      endif()
    endforeach()
  endforeach()
  set(files_of_${layer} ${files})
endforeach()

set(reached ${files_of_codegen})
set(pending ${reached})
while(pending)
  list(POP_BACK pending file)
  foreach(header IN LISTS includes_${file})
    if(header MATCHES "^planner/")
      message(SEND_ERROR "codegen reaches the planner: ${file} includes ${header}")
    elseif(NOT header IN_LIST reached)
      list(APPEND reached ${header})
      list(APPEND pending ${header})
    endif()
  endforeach()
endwhile()
