# libferrule-rt and what needs nothing else: its tools and the runtime's unit tests.

# The runtime finds the simulator by its run path.
set(CMAKE_BUILD_RPATH "$ORIGIN" "$ORIGIN/../lib")

add_compile_options("SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/old_glibc.h")
if(FERRULE_SANITIZE)
  # The drivers' functions are declared here with types of the same layout, but other names.
  add_compile_options(-fno-sanitize=function)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ferrule-rt-objects OBJECT ${sources})
target_compile_definitions(ferrule-rt-objects PUBLIC _GNU_SOURCE=)
target_compile_options(ferrule-rt-objects PRIVATE -fno-semantic-interposition)
target_link_libraries(ferrule-rt-objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(ferrule-rt SHARED)
target_include_directories(ferrule-rt PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ferrule-rt PRIVATE ferrule-rt-objects)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ferrule-rt PROPERTIES LINK_DEPENDS ${exports})
# Pool threads run the library's code until the process ends, so it is never unloaded.
target_link_options(ferrule-rt PRIVATE
  LINKER:-z,nodelete,-Bsymbolic-functions,--version-script=${exports})

# With the runtime inside them, these files are all that a deployment needs.
foreach(tool ferrule-run ferrule-query)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/${tool}/*.c)
  add_executable(${tool} ${sources})
  target_compile_definitions(${tool} PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${tool} PRIVATE ferrule-rt-objects m)
endforeach()
install(TARGETS ferrule-query)

if(FERRULE_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/test/unit/runtime ${PROJECT_BINARY_DIR}/test/unit/runtime)
endif()
