# What find_package(kiln) reads: the library kiln::kiln, the command line kiln::cli, and the
# function kiln_export(). Their users need none of Kiln's own dependencies to build.

include(${CMAKE_CURRENT_LIST_DIR}/KilnTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/KilnExport.cmake)
