// RUN: ferrule-opt %s --graph-simplify --graph-find-attention | FileCheck %s
// RUN: ferrule-opt %s --lower-to-kernel | FileCheck %s --check-prefix=KERNEL
// RUN: ferrule-opt %s --lower-to-kernel=fuse=false | not grep "reduce softmax"
// RUN: ferrule-opt %s --graph-simplify --graph-find-attention=offload | not grep softmax_matmul

!heads = tensor<40x8xf32>
!scores = tensor<40x40xf32>
!row = tensor<40xf32>
!column = tensor<40x1xf32>

func.func private @softmax(%scores: !scores) -> !scores {
  %max = graph.max %scores axes = [1] : !scores -> !row
  %peak = graph.reshape %max : !row -> !column
  %shifted = graph.subtract %scores, %peak : !scores, !column -> !scores
  %powers = graph.exp %shifted : !scores -> !scores
  %sum = graph.sum %powers axes = [1] : !scores -> !row
  %total = graph.reshape %sum : !row -> !column
  %weights = graph.divide %powers, %total : !scores, !column -> !scores
  return %weights : !scores
}

// CHECK-LABEL: @attention(
// CHECK: %[[SCORES:.+]] = graph.add
// CHECK-NEXT: graph.softmax_matmul %[[SCORES]], %{{[a-z0-9]+}} :
// CHECK-NEXT: return
// KERNEL: kernel.reduce softmax
// KERNEL: kernel.reduce add
// KERNEL: kernel.yield %{{.+}}, %{{.+}} : f32, f32
// KERNEL-LABEL: @attention(
// KERNEL: kernel.launch
// KERNEL-NEXT: return
func.func @attention(%q: !heads, %k: tensor<8x40xf32>, %v: !heads, %bias: !row) -> !heads {
  %dots = graph.matmul %q, %k : !heads, tensor<8x40xf32> -> !scores
  %scores = graph.add %dots, %bias : !scores, !row -> !scores
  %weights = call @softmax(%scores) : (!scores) -> !scores
  %mixed = graph.matmul %weights, %v : !scores, !heads -> !heads
  return %mixed : !heads
}

// CHECK-LABEL: @scores_from_memory_stay(
// CHECK-NOT: graph.softmax_matmul
func.func @scores_from_memory_stay(%scores: !scores, %v: !heads) -> !heads {
  %weights = call @softmax(%scores) : (!scores) -> !scores
  %mixed = graph.matmul %weights, %v : !scores, !heads -> !heads
  return %mixed : !heads
}
