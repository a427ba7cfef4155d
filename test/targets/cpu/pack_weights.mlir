// DEFINE: %{pack} = ferrule-opt %s --split-input-file --lower-to-kernel --kernel-normalize
// RUN: %{pack} --cpu-pack-weights=target=skylake-avx512 | FileCheck %s
// RUN: %{pack} --cpu-pack-weights=target=haswell | FileCheck %s
// RUN: %{pack} --cpu-pack-weights=target=neoverse-n1 | FileCheck %s
// RUN: %{pack} --cpu-pack-weights=target=haswell --kernel-hoist-init | FileCheck %s --check-prefix=INIT

!rows = tensor<?x256xf32, #graph.sizes<n, 256>>
!square = tensor<256x256xf32>

// Both steps read one packed copy, which the transpose is part of.
// CHECK-LABEL: func.func @recurrence(
// CHECK: kernel.launch @{{.+}}_pack(%[[PANELS:[^,]+]],
// CHECK-NOT: _pack
// CHECK: kernel.launch @matmul_{{[0-9]+}}({{.+}}, %[[PANELS]])
// CHECK-NOT: _pack
// CHECK: kernel.launch @matmul_{{[0-9]+}}({{.+}}, %[[PANELS]])

// INIT-LABEL: func.func @recurrence(
// INIT-NOT: {{_pack|kernel.weight}}
// INIT: attributes {kernel.init}
// INIT: kernel.launch @{{.+}}_pack(
func.func @recurrence(%x: !rows) -> !rows {
  %stored = graph.weight name = "w" : !square
  %w = graph.transpose %stored permutation = [1, 0] : !square -> !square
  %0 = graph.matmul %x, %w : !rows, !square -> !rows
  %1 = graph.matmul %0, %w : !rows, !square -> !rows
  return %1 : !rows
}

// -----

!square = tensor<256x256xf32>

// CHECK-LABEL: module {
// CHECK-NOT: _pack
// CHECK: func.func @run_time_factor(
// CHECK-NOT: _pack
func.func @run_time_factor(%x: !square, %y: !square) -> !square {
  %0 = graph.matmul %x, %y : !square, !square -> !square
  return %0 : !square
}
