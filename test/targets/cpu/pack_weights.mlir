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
// CHECK: return
func.func @run_time_factor(%x: !square, %y: !square) -> !square {
  %0 = graph.matmul %x, %y : !square, !square -> !square
  return %0 : !square
}

// -----

!rows = tensor<?x256xf32, #graph.sizes<n, 256>>
!groups = tensor<8x32x256xf32>

// Bytes stay bytes, and their scales have a row for each group.
// CHECK: cpu.panel_width = {{.+}} !kernel.buffer<65536xi8> -> i8
// CHECK-NEXT: arith.sitofp
// CHECK: cpu.group_depth = 32 {{.+}} !kernel.buffer<2048xf32> -> f32
// CHECK-LABEL: func.func @dequantized(
// CHECK-NOT: kernel.launch @multiply
// CHECK: return
func.func @dequantized(%x: !rows) -> !rows {
  %bytes = graph.weight name = "w" : tensor<8x32x256xi8>
  %scales = graph.weight name = "scales" : tensor<8x1x256xf32>
  %0 = graph.cast %bytes : tensor<8x32x256xi8> -> !groups
  %1 = graph.multiply %0, %scales : !groups, tensor<8x1x256xf32> -> !groups
  %w = graph.reshape %1 : !groups -> tensor<256x256xf32>
  %2 = graph.matmul %x, %w : !rows, tensor<256x256xf32> -> !rows
  return %2 : !rows
}
