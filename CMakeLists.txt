cmake_minimum_required(VERSION 3.22)
include(cmake/LocateMLIR.cmake)
include(cmake/ChooseCompilers.cmake)
project(Ferrule VERSION 0.1.0 LANGUAGES C CXX)

include(CheckLinkerFlag)
include(CMakeDependentOption)
include(GNUInstallDirs)
include(cmake/UseMLIR.cmake)
find_package(Threads REQUIRED)

cmake_dependent_option(FERRULE_TESTS "Build the tests" ON "NOT SKBUILD" OFF)
if(SKBUILD)
  option(FERRULE_WERROR "Treat warnings as errors" OFF)
else()
  option(FERRULE_WERROR "Treat warnings as errors" ON)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_compile_options(-Wall -Wextra $<$<BOOL:${FERRULE_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})

set(use_lld -B${LLVM_TOOLS_BINARY_DIR} -fuse-ld=lld)
check_linker_flag(C "${use_lld}" FERRULE_HAS_LLD)
if(FERRULE_HAS_LLD)
  add_link_options(${use_lld})
endif()

include(cmake/Sanitize.cmake)

# The cache tells builds apart by this.
add_link_options(LINKER:--build-id=sha1)

if(FERRULE_TESTS)
  enable_testing()
endif()

add_subdirectory(lib/runtime)
add_subdirectory(lib/sim)

# Empty, so that a file may define it too.
add_compile_options($<$<COMPILE_LANGUAGE:C>:-D_GNU_SOURCE=>)

# libferrule

file(GLOB_RECURSE sources CONFIGURE_DEPENDS dialects/*.c lib/*.c lib/bridge/*.cpp)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS lib/runtime/*.c lib/sim/*.c)
list(REMOVE_ITEM sources ${runtime_sources})

# The objects are a target of their own for tests of private functions.
add_library(ferrule-objects OBJECT ${sources})
target_include_directories(ferrule-objects SYSTEM PUBLIC ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_compile_definitions(ferrule-objects PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
target_compile_options(ferrule-objects PRIVATE -fno-semantic-interposition
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
target_link_libraries(ferrule-objects PUBLIC ferrule-rt ferrule-llvm Threads::Threads m)

add_library(ferrule SHARED)
target_include_directories(ferrule PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ferrule SYSTEM PUBLIC ${MLIR_INCLUDE_DIRS})
target_link_libraries(ferrule PUBLIC ferrule-rt PRIVATE ferrule-objects)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
# MLIR's registry of passes points into the library, so it is never unloaded.
target_link_options(ferrule PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${exports},--no-undefined,-Bsymbolic-functions,--gc-sections)
set_target_properties(ferrule PROPERTIES LINK_DEPENDS ${exports})

include(cmake/Install.cmake)

# Tools. ferrule-run belongs to the runtime, and links no LLVM.

file(GLOB tools CONFIGURE_DEPENDS tools/ferrule-*.c)
list(FILTER tools EXCLUDE REGEX "/ferrule-run\\.c$")
foreach(source ${tools})
  get_filename_component(tool ${source} NAME_WE)
  add_executable(${tool} ${source})
  target_compile_definitions(${tool} PRIVATE FERRULE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${tool} PRIVATE ferrule)
  install(TARGETS ${tool})
endforeach()

if(TARGET ferrule-run)
  install(TARGETS ferrule-run)
endif()

# The target `docs` writes the dialects' references.
foreach(dialect graph kernel)
  list(APPEND write_references COMMAND ferrule-opt --dialect-docs=${dialect}
    > ${PROJECT_SOURCE_DIR}/docs/${dialect}-reference.md)
endforeach()
add_custom_target(docs ${write_references} DEPENDS ferrule-opt)

file(GLOB python_build CONFIGURE_DEPENDS python/CMakeLists.txt)
if(python_build)
  add_subdirectory(python)
endif()

if(FERRULE_TESTS)
  add_subdirectory(test)
endif()
