// RUN: ferrule-opt %s --convert-kernel-to-llvm | FileCheck %s --implicit-check-not='= kernel.'

// CHECK: module attributes
// CHECK-SAME: arguments = [{dtype = "float32", mutable = true, name = "x", sizes = [{symbol = "n"}]}]
// CHECK-SAME: name = "malloc"
// CHECK-SAME: results = [{dtype = "bool", mutable = false, name = "", sizes = [3]}]
// CHECK-SAME: symbol = "[[ENTRY:[^"]+]]"
// CHECK-SAME: file = "net.py", line = 7 : i64, message = "{0} is too long"
// CHECK-SAME: weights = [{dtype = "float32", mutable = false, name = "w", sizes = [2]}]

// CHECK: llvm.mlir.global private constant @{{.+}}("\01\00\01")

!floats = !kernel.buffer<?xf32>

// CHECK-LABEL: llvm.func {{.*}}@fr.accesses(
kernel.func @accesses(%x: !floats, %flags: !kernel.buffer<3xi1>, %i: i64, %m: i1) {
  %mask = vector.broadcast %m : i1 to vector<4xi1>
  %lanes = vector.broadcast %i : i64 to vector<4xi64>
  // CHECK: llvm.load {{.+}} {alignment = 4 : i64} : !llvm.ptr -> vector<4xf32>
  %0 = kernel.load %x[%i : i64] : !floats -> vector<4xf32>
  // CHECK: llvm.intr.masked.load
  %1 = kernel.load %x[%i : i64] if %mask : !floats -> vector<4xf32>
  // CHECK: llvm.intr.masked.gather
  %2 = kernel.load %x[%lanes : vector<4xi64>] : !floats -> vector<4xf32>
  // CHECK: llvm.intr.masked.store
  kernel.store %0, %x[%i : i64] if %mask : vector<4xf32>, !floats
  // CHECK: llvm.intr.masked.scatter
  kernel.store %1, %x[%lanes : vector<4xi64>] : vector<4xf32>, !floats
  // CHECK: scf.if
  // CHECK-NEXT: llvm.load {{.+}} -> i8
  // CHECK: arith.cmpi ne
  %3 = kernel.load %flags[%i : i64] if %m : !kernel.buffer<3xi1> -> i1
  // CHECK: llvm.intr.prefetch
  kernel.prefetch %x[%i : i64] : !floats
}

// CHECK-LABEL: llvm.func {{.*}}@fr.conversions(
kernel.func @conversions(%signed: i8, %unsigned: ui8, %wide: i64) {
  // CHECK: arith.extsi %{{.+}} : i8 to i64
  %0 = kernel.rebind %signed : i8 -> i64
  // CHECK: arith.extui %{{.+}} : i8 to i64
  %1 = kernel.rebind %unsigned : ui8 -> i64
  // CHECK: arith.trunci %{{.+}} : i64 to i32
  %2 = kernel.rebind %wide : i64 -> i32
}

// The tasks become a function of their own, whose address goes to the runtime.
// CHECK: llvm.func {{.*}}@[[TASKS:tasks[^(]+]](
// CHECK: scf.for
// CHECK: llvm.store
// CHECK: llvm.func {{.*}}@fr.fill(
// CHECK: llvm.mlir.addressof @[[TASKS]]
kernel.func @fill(%x: !floats, %n: i64) {
  %one = arith.constant 1.0 : f32
  kernel.grid i64 (%i < %n) cost %one {
    kernel.store %one, %x[%i : i64] : f32, !floats
  }
}

// An entry point's name is no symbol.
// CHECK-NOT: @malloc
// CHECK: llvm.func {{.*}}@[[ENTRY]](%{{[^:]+}}: !llvm.ptr)
// CHECK: llvm.intr.smul.with.overflow
// CHECK: llvm.call @fr.fill(
func.func @malloc(%x: !floats {kernel.name = "x", kernel.sizes = #kernel.sizes<n>})
    -> !kernel.buffer<3xi1> {
  %n = kernel.dim %x axis = 0 : !floats -> i64
  %square = kernel.product %n, %n : i64, i64 -> i64
  %fits = kernel.fits %n bits = 32, bounds = #kernel.sizes<v0> : i64 -> i1
  kernel.check %fits, %n error = shape, message = "{0} is too long" : i1, i64 loc("net.py":7:1)
  %w = kernel.weight name = "w" : !kernel.buffer<2xf32>
  %c = kernel.constant value = dense<[true, false, true]> : tensor<3xi1> : !kernel.buffer<3xi1>
  kernel.launch @fill(%x, %n) : !floats, i64
  %y = kernel.output index = 0 : !kernel.buffer<3xi1>
  return %y : !kernel.buffer<3xi1>
}
