# The package `kiln`: kiln/ is its Python half, and core/ the extension kiln._core.
#
# In a build folder it is laid out in python/kiln, so that PYTHONPATH=build/python finds it. The
# install component `python` is what a wheel holds beside the Python files.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_ROOT AND NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(nanobind 3.1 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/kiln)

file(GLOB sources CONFIGURE_DEPENDS core/*.cpp)
nanobind_add_module(kiln_python NB_SUPPRESS_WARNINGS NB_DOMAIN kiln ${sources})
# nanobind optimises for size, which is right for all but the path of a call.
set_source_files_properties(core/argument_views.cpp core/kernel.cpp core/library.cpp
  core/torch_tensors.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
target_include_directories(kiln_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(kiln_python PRIVATE KILN_PYTHON_VERSION="${PROJECT_VERSION}")
# Otherwise nanobind checks for the GIL at each change of a reference count.
target_compile_definitions(kiln_python PRIVATE $<$<NOT:$<CONFIG:Debug>>:NDEBUG>)
target_link_libraries(kiln_python PRIVATE kiln::kiln kiln_dlpack)
set_target_properties(kiln_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

# Links, so that a change to a Python file needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kiln kiln/*.py kiln/*.pyi)
foreach(file IN LISTS files ITEMS py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kiln/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)

if(SKBUILD)
  # A wheel cannot hold links, so the library has one name.
  set_property(TARGET kiln PROPERTY VERSION)
  set_target_properties(kiln kiln_cli kiln-worker PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS kiln_python LIBRARY DESTINATION kiln COMPONENT python)
  install(TARGETS kiln LIBRARY DESTINATION kiln/lib COMPONENT python NAMELINK_SKIP)
  install(TARGETS kiln_cli kiln-worker RUNTIME DESTINATION kiln/bin COMPONENT python)
endif()
