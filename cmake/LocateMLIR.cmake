# Sets MLIR_DIR to an MLIR 22, or says how to get one. It comes before project(), so that a system
# without LLVM hears of that first, and not of its compilers.

set(FERRULE_LLVM_PACKAGES "On Debian and Ubuntu, install:
  apt-get install clang-22 lld-22 liblld-22-dev libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools
If apt lacks them, add the source that https://apt.llvm.org describes. For any other MLIR 22, set \
MLIR_DIR to PREFIX/lib/cmake/mlir, and CC and CXX to the compilers that built it.")

if(NOT MLIR_DIR)
  set(MLIR_DIR "$ENV{MLIR_DIR}")
endif()
if(NOT MLIR_DIR)
  set(MLIR_DIR /usr/lib/llvm-22/lib/cmake/mlir)
endif()
if(NOT EXISTS "${MLIR_DIR}/MLIRConfig.cmake" OR NOT EXISTS "${MLIR_DIR}/MLIRConfigVersion.cmake")
  message(FATAL_ERROR "Ferrule needs LLVM and MLIR 22, and finds no MLIR in ${MLIR_DIR}.\n"
    "${FERRULE_LLVM_PACKAGES}")
endif()

file(STRINGS "${MLIR_DIR}/MLIRConfigVersion.cmake" mlir_version
  REGEX "set\\(PACKAGE_VERSION " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9][0-9.]*" mlir_version "${mlir_version}")
if(NOT mlir_version MATCHES "^22\\.")
  message(FATAL_ERROR "Ferrule needs MLIR 22, but ${MLIR_DIR} has MLIR ${mlir_version}.\n"
    "${FERRULE_LLVM_PACKAGES}")
endif()
set(MLIR_DIR "${MLIR_DIR}" CACHE PATH "The folder with MLIRConfig.cmake" FORCE)
