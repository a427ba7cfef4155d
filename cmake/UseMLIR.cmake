# Defines the target `ferrule-llvm`: all that libferrule links from LLVM.

option(FERRULE_STATIC_LLVM "Put LLVM inside libferrule, so that it runs where there is none" OFF)

find_package(MLIR REQUIRED CONFIG QUIET)
message(STATUS "Using MLIR ${LLVM_PACKAGE_VERSION} from ${MLIR_DIR}")

# Libraries are named by file: their imported targets would add a static copy of libMLIR.
function(ferrule_find_libraries out)
  cmake_parse_arguments(PARSE_ARGV 1 find NO_DEFAULT_PATH "" "")
  if(find_NO_DEFAULT_PATH)
    set(only NO_DEFAULT_PATH)
  endif()
  set(paths)
  foreach(name ${find_UNPARSED_ARGUMENTS})
    unset(path)
    find_library(path ${name} HINTS ${LLVM_LIBRARY_DIRS} ${only} NO_CACHE)
    if(NOT path)
      message(FATAL_ERROR "Ferrule needs the library ${name}, which is not in "
        "${LLVM_LIBRARY_DIRS}.\n${FERRULE_LLVM_PACKAGES}")
    endif()
    list(APPEND paths ${path})
  endforeach()
  set(${out} ${paths} PARENT_SCOPE)
endfunction()

set(c_api IR Interfaces Transforms Conversion Target RegisterEverything
  Arith ControlFlow Func GPU LLVM Math NVVM ROCDL SCF Vector)
list(TRANSFORM c_api PREPEND MLIRCAPI)
ferrule_find_libraries(c_api_archives ${c_api} NO_DEFAULT_PATH)
ferrule_find_libraries(lld lldELF lldCommon NO_DEFAULT_PATH)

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
    "Set CXX, and configure in an empty build folder.\n${FERRULE_LLVM_PACKAGES}")
endif()

# The cache reads the build ids of these files without loading them. A colon ends each.
set(FERRULE_LLVM_LIBRARIES)
if(TARGET MLIR AND TARGET LLVM AND NOT FERRULE_STATIC_LLVM)
  ferrule_find_libraries(llvm MLIR LLVM NO_DEFAULT_PATH)
  foreach(library ${llvm})
    file(REAL_PATH ${library} library)
    string(APPEND FERRULE_LLVM_LIBRARIES ${library}:)
  endforeach()
else()
  ferrule_find_libraries(sample libMLIRIR.a libLLVMCore.a NO_DEFAULT_PATH)
  file(GLOB llvm ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  list(FILTER llvm EXCLUDE REGEX "/lib(MLIRCAPI|MLIR[^/]*Test)[^/]*$")
  # See lib/bridge/static_llvm.c.
  set(llvm -Wl,--wrap=arc4random,--wrap=_Z18getPollyPluginInfov
    -Wl,--start-group ${llvm} -Wl,--end-group ${CMAKE_DL_LIBS})
endif()

if(LLVM_ENABLE_ZLIB)
  ferrule_find_libraries(zlib z)
endif()
if(LLVM_ENABLE_ZSTD AND FERRULE_STATIC_LLVM)
  ferrule_find_libraries(zstd libzstd.a)
elseif(LLVM_ENABLE_ZSTD)
  ferrule_find_libraries(zstd zstd)
endif()

add_library(ferrule-llvm INTERFACE)
target_link_libraries(ferrule-llvm INTERFACE
  -Wl,--whole-archive ${c_api_archives} -Wl,--no-whole-archive ${lld} ${llvm} ${zlib} ${zstd})
if(FERRULE_STATIC_LLVM)
  target_link_options(ferrule-llvm INTERFACE -static-libstdc++)
endif()
