// RUN: ferrule-opt %s --gpu-mask-after-checks | FileCheck %s

!floats = !kernel.buffer<?xf32>
!ints = !kernel.buffer<?xi64>

// CHECK-LABEL: @only_what_was_tested_is_masked(
// CHECK: kernel.check %[[OK:[^ ,]+]]
// CHECK: kernel.load %{{.+}}[%{{.+}}] if %[[OK]] :
// CHECK: kernel.store %{{.+}}[%{{[^ ]+}}] :
kernel.func @only_what_was_tested_is_masked(%y: !floats, %x: !floats, %at: !ints, %n: index)
    attributes {kernel.device = 0} {
  kernel.parallel (%i < %n) {
    %0 = kernel.load %at[%i] : !ints -> i64
    %j = kernel.rebind %0 : i64 -> index
    %ok = arith.cmpi ult, %j, %n : index
    kernel.check %ok error = index, message = "out of range" : i1
    %v = kernel.load %x[%j] : !floats -> f32
    kernel.store %v, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @a_check_of_sizes_masks_everything(
// CHECK: kernel.store %{{.+}} if %
kernel.func @a_check_of_sizes_masks_everything(%y: !floats, %v: f32, %n: index, %ok: i1)
    attributes {kernel.device = 0} {
  kernel.parallel (%i < %n) {
    kernel.check %ok error = shape, message = "too many" : i1
    kernel.store %v, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @a_cpu_returns_instead(
// CHECK-NOT: if %
kernel.func @a_cpu_returns_instead(%y: !floats, %v: f32, %n: index, %ok: i1) {
  kernel.parallel (%i < %n) {
    kernel.check %ok error = shape, message = "too many" : i1
    kernel.store %v, %y[%i] : f32, !floats
  }
}
