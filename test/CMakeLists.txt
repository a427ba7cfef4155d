# Tests may use assert.
add_compile_options(-UNDEBUG)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

# The toy dialect sees the public headers only.
add_library(toy STATIC toy/declared.c toy/dialect.c toy/lower.c toy/passes.c)
set_target_properties(toy PROPERTIES INCLUDE_DIRECTORIES "" ARCHIVE_OUTPUT_DIRECTORY lib)
target_link_libraries(toy PUBLIC ferrule)
add_executable(toy-opt toy/toy-opt.c)
target_link_libraries(toy-opt PRIVATE toy)

# So do the plugins, each of one file.
file(GLOB plugins CONFIGURE_DEPENDS plugins/Inputs/*.c)
foreach(source ${plugins})
  get_filename_component(name ${source} NAME_WE)
  add_library(plugin-${name} MODULE ${source})
  set_target_properties(plugin-${name} PROPERTIES
    INCLUDE_DIRECTORIES "" PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY lib)
  target_link_libraries(plugin-${name} PRIVATE ferrule)
endforeach()

# Each file in `folder` is a program and a test.
function(ferrule_add_unit_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE / - target ${folder}-${name})
    add_executable(${target} ${source})
    target_link_libraries(${target} PRIVATE ${ARGN} Threads::Threads m ${CMAKE_DL_LIBS})
    add_test(NAME ${target} COMMAND ${target})
  endforeach()
endfunction()

ferrule_add_unit_tests(unit toy)
# These call functions that libferrule does not export.
ferrule_add_unit_tests(unit/private ferrule-objects)

add_executable(gpu-codegen targets/gpu/Inputs/gpu-codegen.c)
target_link_libraries(gpu-codegen PRIVATE ferrule-objects)

add_subdirectory(hip)
add_subdirectory(fuzz)

find_package(Python COMPONENTS Interpreter QUIET)
find_program(FERRULE_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${FERRULE_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR})
