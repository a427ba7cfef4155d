# libferrule-sim, which the runtime loads in place of the CUDA driver.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ferrule-sim SHARED ${sources} ${PROJECT_SOURCE_DIR}/lib/ir/arena.c)
target_compile_definitions(ferrule-sim PRIVATE _GNU_SOURCE=)
# Simulated arithmetic rounds where the PTX does, and nowhere else.
target_compile_options(ferrule-sim PRIVATE -ffp-contract=off -fno-math-errno)
target_link_libraries(ferrule-sim PRIVATE Threads::Threads m)
# A process may have the real driver too, whose symbols have the same names.
target_link_options(ferrule-sim PRIVATE LINKER:-z,nodelete,-Bsymbolic,--no-undefined)
# Without a soname, a copy under another path is a driver of its own, and not taken for this one.
set_target_properties(ferrule-sim PROPERTIES NO_SONAME ON)
add_dependencies(ferrule-rt ferrule-sim)
add_dependencies(ferrule-run ferrule-sim)

install(TARGETS ferrule-sim)
