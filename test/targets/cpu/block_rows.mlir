// RUN: ferrule-opt %s --kernel-normalize --cpu-block-rows | FileCheck %s
// RUN: ferrule-opt %s --kernel-normalize --cpu-block-rows --cpu-schedule=target=haswell \
// RUN:   | FileCheck %s --check-prefix=TASKS

!all = !kernel.buffer<?xf32>
!wide = !kernel.buffer<32xf32>
!narrow = !kernel.buffer<2xf32>

// The first stage gains a counter. The second touches only scratch, and just grows longer.
// CHECK-LABEL: @wide_rows(
// CHECK: attributes {cpu.row_blocks}
// CHECK: %[[ROWS:.+]] = arith.minsi
// CHECK: %[[ALL:.+]] = arith.muli %[[ROWS]]
// CHECK: kernel.scratch : !kernel.buffer<512xf32>
// CHECK: kernel.parallel (%{{[^ ]+}} < %[[ROWS]], %{{.+}}) {
// CHECK: kernel.parallel (%{{[^ ]+}} < %[[ALL]]) {

// TASKS-LABEL: @wide_rows(
// TASKS: kernel.grid
// TASKS: kernel.prefetch %arg0
// TASKS: math.tanh %{{.+}} : vector<
kernel.func @wide_rows(%x: !all, %rows: index, %steps: index) {
  %width = arith.constant 32 : index
  kernel.parallel (%r < %rows) {
    %h = kernel.scratch : !wide
    kernel.ordered (%t < %steps) {
      kernel.parallel (%j < %width) {
        %start = arith.muli %t, %rows : index
        %at = arith.addi %start, %r : index
        %v = kernel.load %x[%at] : !all -> f32
        kernel.store %v, %h[%j] : f32, !wide
      }
      kernel.parallel (%j < %width) {
        %v = kernel.load %h[%j] : !wide -> f32
        %next = math.tanh %v : f32
        kernel.store %next, %h[%j] : f32, !wide
      }
    }
  }
}

// CHECK-LABEL: @narrow_rows_lie_side_by_side(
// CHECK: kernel.parallel (%[[ROW:[^ ]+]] < %{{[^ ]+}}, %[[J:[^ ]+]] < %{{.+}}) {
// CHECK: %[[START:.+]] = arith.muli %[[J]], %c256
// CHECK: %[[AT:.+]] = arith.addi %[[START]], %[[ROW]]
// CHECK: kernel.store %{{.+}}[%[[AT]]]
kernel.func @narrow_rows_lie_side_by_side(%v: f32, %rows: index, %steps: index) {
  %width = arith.constant 2 : index
  kernel.parallel (%r < %rows) {
    %h = kernel.scratch : !narrow
    kernel.ordered (%t < %steps) {
      kernel.parallel (%j < %width) {
        kernel.store %v, %h[%j] : f32, !narrow
      }
    }
  }
}

// CHECK-LABEL: @rows_of_different_lengths(
// CHECK-NOT: cpu.row_blocks
kernel.func @rows_of_different_lengths(%v: f32, %y: !all, %rows: index) {
  kernel.parallel (%r < %rows) {
    kernel.ordered (%t < %r) {
      kernel.parallel () {
        kernel.store %v, %y[%r] : f32, !all
      }
    }
  }
}
