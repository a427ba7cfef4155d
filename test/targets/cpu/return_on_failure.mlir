// RUN: ferrule-opt %s --convert-kernel-to-llvm --convert-scf-to-cf --convert-to-llvm -o %t
// RUN: FileCheck %s --check-prefixes=CHECK,BEFORE < %t
// RUN: ferrule-opt %t --cpu-return-on-failure | FileCheck %s --check-prefixes=CHECK,AFTER

// CHECK-LABEL: @fr.guarded_store(
// CHECK: llvm.cond_br
// CHECK: llvm.call
// BEFORE-NEXT: llvm.br
// AFTER-NEXT: llvm.return
// CHECK: llvm.store
kernel.func @guarded_store(%y: !kernel.buffer<8xi64>, %i: i64, %in_range: i1) {
  kernel.check %in_range error = index, message = "out of range" : i1
  kernel.store %i, %y[%i : i64] : i64, !kernel.buffer<8xi64>
}
