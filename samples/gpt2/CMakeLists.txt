# All but the command line is a library, which tests/gpt2 and bench/gpt2 use too.

find_package(ICU QUIET COMPONENTS i18n uc data)
if(NOT ICU_FOUND)
  message(STATUS "Leaving out samples/gpt2, which needs ICU (libicu-dev)")
  return()
endif()

add_library(gpt2_model STATIC
  checkpoint.cpp loader.cpp model.cpp network.cpp tokenizer.cpp weights.cpp)
target_link_libraries(gpt2_model
  PUBLIC kiln::kiln
  PRIVATE ICU::i18n ICU::uc ICU::data nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_executable(gpt2 main.cpp request.cpp)
set_target_properties(gpt2 PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpt2 PRIVATE gpt2_model)
