# libferrule-rt and what needs nothing else: ferrule-run and the runtime's unit tests.
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ferrule-rt SHARED ${sources})
target_include_directories(ferrule-rt PUBLIC "$<BUILD_INTERFACE:${root}/include>" PRIVATE "${root}")
target_compile_definitions(ferrule-rt PRIVATE _GNU_SOURCE)
target_link_libraries(ferrule-rt PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Pool threads run the library's code until the process ends, so it is never unloaded.
target_link_options(ferrule-rt PRIVATE "LINKER:-z,nodelete" "LINKER:-Bsymbolic-functions")
set_target_properties(ferrule-rt PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
