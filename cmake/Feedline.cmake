# Compiler settings and helpers that every folder shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Contraction would make float results depend on the CPU.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)
if(FEEDLINE_SANITIZE)
  add_compile_options(-fsanitize=${FEEDLINE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FEEDLINE_SANITIZE})
  add_compile_definitions(FEEDLINE_SANITIZED)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)

# feedline_library(NAME FOLDER LIBRARY...): the static library feedline_NAME, from FOLDER's sources.
function(feedline_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(feedline_${name} STATIC ${sources})
  target_compile_features(feedline_${name} PUBLIC cxx_std_20)
  target_include_directories(feedline_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(feedline_${name} PUBLIC ${ARGN})
endfunction()
