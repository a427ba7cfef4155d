// RUN: ferrule-opt %s --split-input-file --lower-to-kernel | FileCheck %s
// RUN: ferrule-opt %s --split-input-file --lower-to-kernel --kernel-normalize --cpu-block-rows \
// RUN:   --cpu-pack-weights=target=haswell --kernel-plan-memory | FileCheck %s --check-prefix=CPU
// RUN: ferrule-opt %s --split-input-file --lower-to-kernel --lower-to-cpu=target=haswell -o %t

!h = tensor<?x32xf32, #graph.sizes<b, 32>>
!s = tensor<?x?x32xf32, #graph.sizes<t, b, 32>>

// CHECK-LABEL: kernel.func @scan_{{[0-9]+}}(
// CHECK: kernel.parallel (%{{[^ ,]+}} < %{{[^ ,]+}}) {
// CHECK-COUNT-2: kernel.scratch : !kernel.buffer<32xf32>
// CHECK: kernel.ordered
// CHECK: kernel.reduce
// CHECK: kernel.store
// The tanh, not a copy, moves the sums into the carry.
// CHECK: kernel.parallel
// CHECK-NEXT: kernel.load
// CHECK-NEXT: math.tanh
// CHECK-LABEL: func.func @independent_rows(
// CHECK-NOT: scf.for
// CHECK: kernel.launch @scan_

// CPU-LABEL: kernel.func @scan_{{[0-9]+}}(
// CPU: attributes {cpu.row_blocks}
// CPU-COUNT-2: kernel.scratch : !kernel.buffer<384xf32>
// CPU: kernel.ordered
// CPU-NEXT: kernel.parallel (%{{.+}} < %{{.+}}, %{{.+}} < %{{.+}}) {
// CPU: cpu.panel_width
// CPU-LABEL: func.func @independent_rows(
// CPU: kernel.launch @scan_{{[0-9]+}}_pack(%[[PANELS:[^,]+]],
// CPU-NEXT: kernel.launch @scan_{{[0-9]+}}({{.*}}%[[PANELS]])
func.func @independent_rows(%a: !h, %s: !s, %w: tensor<32x32xf32>) -> !s {
  %r:2 = graph.scan %a, %s in_axes = [0], out_axes = [0] : !h, !s -> !h, !s body(%h: !h, %x: !h) {
    %p = graph.matmul %h, %w : !h, tensor<32x32xf32> -> !h
    %q = graph.add %p, %x : !h, !h -> !h
    %next = graph.tanh %q : !h -> !h
    graph.yield %next, %next : !h, !h
  }
  return %r#1 : !s
}

// -----

!h = tensor<?x32xf32, #graph.sizes<b, 32>>
!s = tensor<?x?x32xf32, #graph.sizes<t, b, 32>>

// CHECK-LABEL: func.func @rows_that_meet(
// CHECK: scf.for
// CHECK: kernel.alloc {{.*}}transient

// The factor is packed once, and the temporaries of a step share memory.
// CPU-LABEL: func.func @rows_that_meet(
// CPU: kernel.launch @{{.+}}_pack(
// CPU: scf.for
// CPU-NOT: _pack
// CPU: kernel.alloc {{.*}}transient{{.*}}xui8>
// CPU-NOT: _pack
// CPU: return
func.func @rows_that_meet(%a: !h, %s: !s, %w: tensor<32x32xf32>) -> !h {
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : !h, !s -> !h body(%h: !h, %x: !h) {
    %c = graph.cumulative_sum %h axis = 0 : !h -> !h
    %p = graph.matmul %c, %w : !h, tensor<32x32xf32> -> !h
    %d = graph.cumulative_sum %p axis = 0 : !h -> !h
    %next = graph.add %d, %x : !h, !h -> !h
    graph.yield %next : !h
  }
  return %r : !h
}

// -----

!w = tensor<256x256xf32>

// CPU-LABEL: func.func @factor_that_changes(
// CPU-NOT: _pack
// CPU: return
func.func @factor_that_changes(%a: !w, %s: tensor<9x256x256xf32>) -> !w {
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : !w, tensor<9x256x256xf32> -> !w
      body(%h: !w, %x: !w) {
    %next = graph.matmul %x, %h : !w, !w -> !w
    graph.yield %next : !w
  }
  return %r : !w
}

// -----

!table = tensor<?xf32, #graph.sizes<n>>
!i = tensor<i64>

// The table is copied once, into the result, and then changes in place, even in the branch.
// CHECK-LABEL: func.func @update_in_a_branch_of_a_while(
// CHECK: kernel.launch @copy_{{[0-9]+}}(%[[TABLE:[^,]+]], {{.*}} : !kernel.buffer<?xf32>
// CHECK-NOT: @copy
// CHECK: scf.while
// CHECK-NOT: @copy
// CHECK: scf.if
// CHECK-NOT: @copy
// CHECK: kernel.launch @scatter_{{[0-9]+}}(%[[TABLE]],
// CHECK-NOT: @copy
// CHECK: return %[[TABLE]]
func.func @update_in_a_branch_of_a_while(%first: !i, %given: !table, %p: tensor<i1>, %v: tensor<f32>)
    -> !table {
  %r:2 = graph.while %first, %given : !i, !table -> !i, !table condition(%i: !i, %t: !table) {
    %n = graph.size value = n : !i
    %more = graph.less %i, %n : !i, !i -> tensor<i1>
    graph.yield %more : tensor<i1>
  } body(%i: !i, %t: !table) {
    %new = graph.cond %p : tensor<i1> -> !table then {
      %set = graph.scatter %t, %v, %i axis = 0, mode = set : !table, tensor<f32>, !i -> !table
      graph.yield %set : !table
    } otherwise {
      graph.yield %t : !table
    }
    %next = graph.add %i, %i : !i, !i -> !i
    graph.yield %next, %new : !i, !table
  }
  return %r#1 : !table
}

// -----

// Lanes along the depth need each column's elements side by side.
// CPU-LABEL: kernel.func @matmul_{{[0-9]+}}(
// CPU: cpu.panel_width = 1 :
func.func @narrow_product(%x: tensor<64x32xf32>) -> tensor<64x2xf32> {
  %w = graph.weight name = "w" : tensor<32x2xf32>
  %y = graph.matmul %x, %w : tensor<64x32xf32>, tensor<32x2xf32> -> tensor<64x2xf32>
  return %y : tensor<64x2xf32>
}
