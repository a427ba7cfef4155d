# The HIP test double, as 5/libamdhip64.so.5 and 6/libamdhip64.so.6: their interfaces differ.
ferrule_find_libraries(llvm LLVM)
add_library(hip-double-objects OBJECT matrices.c metadata.c modules.c retarget.c threads.c)
target_include_directories(hip-double-objects SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(hip-double-objects PRIVATE -O2)

foreach(major 5 6)
  add_library(hip-double-${major} SHARED devices.c memory.c)
  target_compile_definitions(hip-double-${major} PRIVATE HIP_MAJOR=${major})
  target_link_libraries(hip-double-${major} PRIVATE hip-double-objects ${llvm} Threads::Threads m)
  set_target_properties(hip-double-${major} PROPERTIES OUTPUT_NAME amdhip64 SOVERSION ${major}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${major})
endforeach()
