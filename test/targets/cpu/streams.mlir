// RUN: ferrule-opt %s --lower-to-kernel --kernel-normalize --cpu-schedule=target=haswell \
// RUN:   | FileCheck %s
// RUN: ferrule-compile %s --target haswell --emit asm | FileCheck %s --check-prefix=ASM

// ASM: vmovntps
// ASM: {{mfence|lock}}

// CHECK-LABEL: kernel.func @negative_0(
// CHECK: kernel.store {{.+}} {cpu.streaming}
func.func @large(%x: tensor<16777216xf32>) -> tensor<16777216xf32> {
  %0 = graph.negative %x : tensor<16777216xf32> -> tensor<16777216xf32>
  return %0 : tensor<16777216xf32>
}

// CHECK-LABEL: kernel.func @negative_1(
// CHECK-NOT: cpu.streaming
// CHECK: return
func.func @small(%x: tensor<65536xf32>) -> tensor<65536xf32> {
  %0 = graph.negative %x : tensor<65536xf32> -> tensor<65536xf32>
  return %0 : tensor<65536xf32>
}

!rows = tensor<4096x512xf32>
!column = tensor<4096x1xf32>

// CHECK-LABEL: kernel.func @sum_2(
// CHECK: scf.for
// CHECK-NOT: kernel.prefetch
// CHECK: scf.for
// CHECK: kernel.prefetch
// CHECK: math.exp {{.+}} {kernel.nonpositive}
func.func @the_busiest_pass_fetches_the_next_row(%x: !rows) -> tensor<4096xf32> {
  %0 = graph.max %x axes = [1] : !rows -> tensor<4096xf32>
  %1 = graph.reshape %0 : tensor<4096xf32> -> !column
  %2 = graph.subtract %x, %1 : !rows, !column -> !rows
  %3 = graph.exp %2 : !rows -> !rows
  %4 = graph.sum %3 axes = [1] : !rows -> tensor<4096xf32>
  return %4 : tensor<4096xf32>
}

!any = tensor<?x?xf32, #graph.sizes<m, n>>
!each = tensor<?xf32, #graph.sizes<m>>

// CHECK-LABEL: kernel.func @sum_3(
// CHECK: kernel.prefetch
// CHECK: math.exp
func.func @so_does_a_row_of_any_length(%x: !any) -> !each {
  %0 = graph.exp %x : !any -> !any
  %1 = graph.sum %0 axes = [1] : !any -> !each
  return %1 : !each
}
