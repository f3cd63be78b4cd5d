# Run with -P. LIBRARY must export the public API and nothing else: with LLVM's symbols exported, it
# aborts beside another LLVM in the same process.

execute_process(COMMAND ${NM} --dynamic --defined-only --demangle ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES " kiln::compile\\(")
  message(FATAL_ERROR "kiln::compile is not exported")
endif()

# The programs and the Python module call these. No public header declares them.
string(REGEX REPLACE "[0-9a-f]+ T kiln::(tuner::serve|cuda::stop_compiling|runtime::(share_among_streams|name_of|has_streams|parse_device|device_choices)|cli::(all_commands|[a-z]+_options|default_device|finish|version_line|share_searches))[[(][^\n]*\n"
  "" symbols "${symbols}")

# Private code is in lower-case namespaces inside kiln.
string(REGEX MATCHALL "[0-9a-f]+ . kiln::[a-z_]+::[^\n]*" private "${symbols}")
string(REGEX REPLACE "[0-9a-f]+ . ((typeinfo|typeinfo name|vtable) for )?kiln::[^\n]*\n" ""
  foreign "${symbols}")
if(private OR foreign)
  message(FATAL_ERROR "These should not be exported:\n${private}\n${foreign}")
endif()
