# libFuzzer targets for the parsers that we wrote, and the compiler. fuzz.py seeds and runs them.

include(CheckCSourceCompiles)
set(fuzzing -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
list(JOIN fuzzing " " CMAKE_REQUIRED_FLAGS)
check_c_source_compiles("int LLVMFuzzerTestOneInput(void *data, long size) { return 0; }"
  FERRULE_HAS_LIBFUZZER)
if(NOT FERRULE_HAS_LIBFUZZER OR FERRULE_SANITIZE MATCHES thread)
  return()
endif()
add_compile_options(${fuzzing} -O1 -gline-tables-only)
add_link_options(${fuzzing})

# Makes an archive of `library` in which the files that match the patterns are instrumented, so that
# a plain build can fuzz them without building all else twice.
function(ferrule_instrument name library)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  # The linker takes the first member that defines a symbol.
  add_library(${name}-parsers OBJECT ${sources})
  set_target_properties(${name}-parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_library(${name} STATIC $<TARGET_OBJECTS:${name}-parsers> $<TARGET_OBJECTS:${library}>)
  target_link_libraries(${name} PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
endfunction()

ferrule_instrument(fuzzed-runtime ferrule-rt-objects
  lib/runtime/format/*.c lib/runtime/model.c lib/runtime/check.c tools/ferrule-run/npy.c)
ferrule_instrument(fuzzed-sim ferrule-sim lib/sim/ptx/*.c)

# The mutator is no part of what is measured.
add_library(fuzz-words OBJECT words.c)
target_compile_options(fuzz-words PRIVATE -fno-sanitize=all)

function(ferrule_fuzzer name library)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE fuzz-words ${library} m)
endfunction()

ferrule_fuzzer(npy fuzzed-runtime)
ferrule_fuzzer(safetensors fuzzed-runtime)
ferrule_fuzzer(fer fuzzed-runtime)
ferrule_fuzzer(ptx fuzzed-sim)
ferrule_fuzzer(dialects ferrule)
ferrule_fuzzer(compiler ferrule)
