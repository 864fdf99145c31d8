# For a longer run than the test's:
#   build/asan/tests/fuzz/image_fuzzer -max_total_time=600 build/asan/tests/fuzz/corpus

# The codecs are compiled again, since libFuzzer steers by coverage that only it should pay for.
file(GLOB codecs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/image/*.cc)
list(FILTER codecs EXCLUDE REGEX "/(resample|pixel_sink)[^/]*$")
add_executable(image_fuzzer image_fuzzer.cc ${codecs})
target_compile_options(image_fuzzer PRIVATE -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp)
# libFuzzer puts the C++ library first, where the shared sanitizer runtime has to be.
target_link_options(image_fuzzer PRIVATE -fsanitize=fuzzer -static-libsan)
target_link_libraries(image_fuzzer PRIVATE feedline_image)

add_executable(image_seeds image_seeds.cc)
target_link_libraries(image_seeds PRIVATE feedline_image)

# The fuzzer adds to its corpus, so each test run starts from a new one.
add_test(NAME image_corpus_reset COMMAND ${CMAKE_COMMAND} -E rm -rf corpus)
add_test(NAME image_seeds COMMAND image_seeds corpus)
add_test(NAME image_fuzzer COMMAND image_fuzzer -seed=1 -runs=15000 -max_total_time=10 -timeout=20
                                   -verbosity=0 corpus)
set_tests_properties(image_corpus_reset image_seeds PROPERTIES FIXTURES_SETUP image_corpus)
set_tests_properties(image_seeds PROPERTIES DEPENDS image_corpus_reset)
set_tests_properties(image_fuzzer PROPERTIES FIXTURES_REQUIRED image_corpus TIMEOUT 60)
