// RUN: ferrule-opt %s --gpu-log-prints | FileCheck %s

// CHECK-LABEL: kernel.func @on_gpu
// CHECK-SAME: %[[LOG:[^:]+]]: !kernel.buffer<{{[0-9]+}}xi64>)
// CHECK: kernel.atomic %[[LOG]]
// CHECK-NOT: kernel.print
kernel.func @on_gpu(%v: f32, %n: index) attributes {kernel.device = 1} {
  kernel.parallel (%i < %n) {
    kernel.print %i, %v format = "{} {}" {} : index, f32
  }
}

// CHECK-LABEL: kernel.func @on_host
// CHECK-NEXT: kernel.print
kernel.func @on_host() {
  kernel.print format = "stays" {}
}

// CHECK-LABEL: func.func @main
// CHECK: kernel.transfer {{.*}} to_device = 1
// CHECK: kernel.launch @on_gpu
// CHECK: kernel.transfer {{.*}} from_device = 1
// CHECK: scf.for
// CHECK: kernel.print {{.*}} format = "{} {}" {{.*}} index, f32
func.func @main() {
  %v = arith.constant 1.0 : f32
  %n = arith.constant 4 : index
  kernel.launch @on_gpu(%v, %n) : f32, index
  return
}
