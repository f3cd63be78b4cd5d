kiln_layer(runtime USES codegen parts)

# Exported kernels carry these files too, compiled by scripts/export-runtime.
file(GLOB freestanding CONFIGURE_DEPENDS freestanding/*.c)
target_sources(kiln_runtime PRIVATE ${freestanding})
set_source_files_properties(${freestanding} PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)
set_target_properties(kiln_runtime PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
