// RUN: ferrule-opt --version | FileCheck %s --check-prefix=VERSION
// VERSION: ferrule-opt (Ferrule {{[0-9]+\.[0-9]+\.[0-9]+}}, MLIR 22.

// RUN: ferrule-opt %s --emit-bytecode -o %t
// RUN: head -c 2 %t | FileCheck %s --check-prefix=MAGIC
// RUN: ferrule-opt %t | FileCheck %s
// MAGIC: {{^ML$}}

// RUN: head -c 20 %t | not ferrule-opt 2>&1 | FileCheck %s --check-prefix=DAMAGED
// DAMAGED: error:

// RUN: not ferrule-opt %t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: cannot open input file

// CHECK: func.func private @f(i32)
func.func private @f(i32)
