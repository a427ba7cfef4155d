# Finds MLIR 22, and defines the target `ferrule-llvm`: all that libferrule links from LLVM.

if(NOT MLIR_DIR)
  set(MLIR_DIR /usr/lib/llvm-22/lib/cmake/mlir CACHE PATH "The folder with MLIRConfig.cmake" FORCE)
endif()
if(NOT EXISTS ${MLIR_DIR}/MLIRConfig.cmake)
  message(FATAL_ERROR "Ferrule needs MLIR 22, but there is no MLIRConfig.cmake in ${MLIR_DIR}. "
    "Run tools/dev build to install it, or pass -DMLIR_DIR=<prefix>/lib/cmake/mlir.")
endif()
find_package(MLIR REQUIRED CONFIG QUIET)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Ferrule needs MLIR 22, but ${MLIR_DIR} has MLIR ${LLVM_PACKAGE_VERSION}.")
endif()
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} from ${MLIR_DIR}")

# Libraries are named by file: their imported targets would add a static copy of libMLIR.
function(ferrule_find_libraries out)
  set(paths)
  foreach(name ${ARGN})
    unset(path)
    find_library(path ${name} HINTS ${LLVM_LIBRARY_DIRS} NO_CACHE)
    if(NOT path)
      message(FATAL_ERROR "Ferrule needs lib${name}, which is not in ${LLVM_LIBRARY_DIRS}. "
        "On Debian and Ubuntu, tools/dev build installs it.")
    endif()
    list(APPEND paths ${path})
  endforeach()
  set(${out} ${paths} PARENT_SCOPE)
endfunction()

set(c_api IR Interfaces Transforms Conversion Target RegisterEverything
  Arith ControlFlow Func GPU LLVM Math NVVM ROCDL SCF Vector)
list(TRANSFORM c_api PREPEND MLIRCAPI)
ferrule_find_libraries(c_api_archives ${c_api})
ferrule_find_libraries(shared_llvm MLIR LLVM)
ferrule_find_libraries(lld lldELF lldCommon)
ferrule_find_libraries(compressors z zstd)
set(llvm_libraries ${lld} ${shared_llvm} ${compressors})

# The cache reads their build ids without loading them.
set(FERRULE_LLVM_LIBRARIES)
foreach(library ${shared_llvm})
  file(REAL_PATH ${library} library)
  string(APPEND FERRULE_LLVM_LIBRARIES ${library}:)
endforeach()

# MLIR tells traits apart by their names as the compiler spells them. With a compiler of another
# family the bridge would build, and its ops would lose their traits.
list(GET c_api_archives 0 sample)
file(STRINGS ${sample} spelling REGEX "DesiredTypeName = " LIMIT_COUNT 1)
if(spelling MATCHES "with DesiredTypeName")
  set(mlir_compiler GNU)
else()
  set(mlir_compiler Clang)
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES ${mlir_compiler})
  message(FATAL_ERROR "This MLIR was built with a ${mlir_compiler} compiler, and the C++ compiler "
    "must be of that family, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID}. "
    "Set CXX, and configure in an empty build folder.")
endif()

add_library(ferrule-llvm INTERFACE)
target_link_libraries(ferrule-llvm INTERFACE
  -Wl,--whole-archive ${c_api_archives} -Wl,--no-whole-archive ${llvm_libraries})
