# The runtime's mechanisms beside their ancestors. The peers are Debian's libdmlc-dev,
# libpthreadpool-dev, libtbb-dev and libtorch-dev; the harness is libbenchmark-dev.

find_package(benchmark CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_library(DMLC_LIBRARY dmlc REQUIRED)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
# DataShuttle is a header that needs only c10, so the rest of libtorch is not loaded.
find_library(C10_LIBRARY c10 REQUIRED)
find_path(TORCH_API_INCLUDE_DIR torch/data/detail/data_shuttle.h
          PATH_SUFFIXES torch/csrc/api/include REQUIRED)

add_library(torch_data_shuttle OBJECT torch_data_shuttle.cc)
set_target_properties(torch_data_shuttle PROPERTIES CXX_STANDARD 17)
target_include_directories(torch_data_shuttle PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(torch_data_shuttle SYSTEM PRIVATE ${TORCH_API_INCLUDE_DIR})
target_link_libraries(torch_data_shuttle PRIVATE benchmark::benchmark ${C10_LIBRARY})

file(GLOB sources CONFIGURE_DEPENDS *_benchmark.cc)
add_executable(mechanisms_benchmark workload.cc ${sources})
target_link_libraries(mechanisms_benchmark PRIVATE feedline_runtime benchmark::benchmark_main
                      torch_data_shuttle TBB::tbb ${DMLC_LIBRARY} ${PTHREADPOOL_LIBRARY})
