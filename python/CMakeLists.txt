# The Python package. A plain build leaves it importable from <build>/python; pip installs the
# component "python" beside the sources that it takes from python/ferrule.

if(SKBUILD)
  set(python_required REQUIRED)
endif()
find_package(Python 3.10 ${python_required} COMPONENTS Interpreter Development.Module NumPy)
if(NOT Python_FOUND)
  message(STATUS "Skipping the Python package: set Python_EXECUTABLE to a CPython with NumPy")
  return()
endif()

set(package_dir ${PROJECT_BINARY_DIR}/python/ferrule)

# Links, not copies, so that an edit needs no rebuild.
file(GLOB_RECURSE stale ${package_dir}/*.py ${package_dir}/*.pyi)
if(stale)
  file(REMOVE ${stale})
endif()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ferrule
     ferrule/*.py ferrule/*.pyi ferrule/*.typed)
foreach(source ${sources})
  get_filename_component(folder ${package_dir}/${source} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ferrule/${source} ${package_dir}/${source} SYMBOLIC)
endforeach()

if(FERRULE_SANITIZER_RUNTIME)
  set(preload "env LD_PRELOAD=\"${FERRULE_SANITIZER_RUNTIME}\" LSAN_OPTIONS=detect_leaks=0 ")
endif()
# pip makes its own launcher.
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/bin/ferrule-import
  CONTENT "#!/bin/sh
export PYTHONPATH=\"${PROJECT_BINARY_DIR}/python\${PYTHONPATH:+:$PYTHONPATH}\"
exec ${preload}\"${Python_EXECUTABLE}\" -m ferrule._import_command \"$@\"
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                   WORLD_EXECUTE)

function(ferrule_python_module name)
  file(GLOB sources CONFIGURE_DEPENDS ext/*.c ext/${name}/*.c)
  add_library(ferrule-python-${name} MODULE ${sources})
  target_include_directories(ferrule-python-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(ferrule-python-${name} PRIVATE Py_LIMITED_API=0x030A0000)
  target_link_libraries(ferrule-python-${name} PRIVATE Python::Module ${ARGN})
  set_target_properties(ferrule-python-${name} PROPERTIES
    OUTPUT_NAME _${name} PREFIX "" SUFFIX .abi3.so C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${package_dir} INSTALL_RPATH "$ORIGIN")
  install(TARGETS ferrule-python-${name} LIBRARY DESTINATION ferrule
          COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

ferrule_python_module(runtime ferrule-rt Python::NumPy)
set_source_files_properties(ext/runtime/cache.c PROPERTIES
  COMPILE_DEFINITIONS FERRULE_LLVM_LIBRARIES="${FERRULE_LLVM_LIBRARIES}")
set_source_files_properties(ext/runtime/module.c PROPERTIES
  COMPILE_DEFINITIONS FERRULE_VERSION="${PROJECT_VERSION}")
ferrule_python_module(compiler ferrule ferrule-rt)
ferrule_python_module(ir ferrule ferrule-rt)
add_custom_target(ferrule-python
  DEPENDS ferrule-python-runtime ferrule-python-compiler ferrule-python-ir)

if(SKBUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/Wheel.cmake)
endif()
