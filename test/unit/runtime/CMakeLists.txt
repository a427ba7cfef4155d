# The tests run hand-written code in place of the compiler's, so they need no LLVM.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib) # for the simulator

add_library(sample-code MODULE support/sample_code.c support/sample_gpu_code.c)

add_library(sample-model STATIC support/sample_model.c support/sample_gpu_model.c)
add_dependencies(sample-model sample-code)
target_compile_definitions(sample-model PRIVATE SAMPLE_CODE="$<TARGET_FILE:sample-code>")
target_link_libraries(sample-model PUBLIC ferrule-rt-objects)

# For the lit tests of ferrule-run.
add_executable(write-sample-model support/write_sample_model.c)
target_link_libraries(write-sample-model PRIVATE sample-model ferrule-rt-objects)

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(unit-runtime-${name} ${source})
  target_link_libraries(unit-runtime-${name} PRIVATE sample-model ferrule-rt-objects m)
  add_test(NAME unit-runtime-${name} COMMAND unit-runtime-${name})
  set_tests_properties(unit-runtime-${name} PROPERTIES TIMEOUT 120)
endforeach()
target_link_options(unit-runtime-no_memory PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
