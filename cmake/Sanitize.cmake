# FERRULE_SANITIZE builds everything with clang's sanitizers; `tools/dev sanitize` uses it.

set(FERRULE_SANITIZE "" CACHE STRING "What to give -fsanitize: address,undefined or thread")
if(NOT FERRULE_SANITIZE)
  return()
endif()

# The sanitizers' runtime is shared, since our libraries leave no symbol undefined.
string(REGEX REPLACE ".*thread.*" tsan runtime ${FERRULE_SANITIZE})
string(REGEX REPLACE ".*address.*" asan runtime ${runtime})
execute_process(
  COMMAND ${CMAKE_C_COMPILER} -print-file-name=libclang_rt.${runtime}-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE FERRULE_SANITIZER_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE ${FERRULE_SANITIZER_RUNTIME})
  message(FATAL_ERROR "FERRULE_SANITIZE needs clang and its ${FERRULE_SANITIZER_RUNTIME}. "
    "On Debian and Ubuntu, that is in libclang-rt-22-dev.")
endif()
get_filename_component(folder ${FERRULE_SANITIZER_RUNTIME} DIRECTORY)

set(CMAKE_C_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
add_compile_options(-fsanitize=${FERRULE_SANITIZE} -fno-sanitize-recover=all -gline-tables-only
  -fno-omit-frame-pointer)
add_link_options(-fsanitize=${FERRULE_SANITIZE} -shared-libsan LINKER:-rpath,${folder})
if(runtime STREQUAL asan)
  add_compile_options($<$<COMPILE_LANGUAGE:C>:-fsanitize=fuzzer-no-link>)
endif()
