add_executable(search_quality EXCLUDE_FROM_ALL quality.cpp random_search.cpp)
target_link_libraries(search_quality PRIVATE kiln_tuner Boost::program_options)
add_dependencies(search_quality kiln-worker)
