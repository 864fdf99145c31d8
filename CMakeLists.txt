cmake_minimum_required(VERSION 3.25)
project(feedline VERSION 0.1.0 LANGUAGES CXX)

option(FEEDLINE_CORE_ONLY "Build the in-process loader alone, with no gRPC" OFF)
option(FEEDLINE_PYTHON "Build the Python package" OFF)
option(FEEDLINE_TESTS "Build the tests" OFF)
set(FEEDLINE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

include(cmake/Feedline.cmake)

add_subdirectory(core)
if(FEEDLINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
