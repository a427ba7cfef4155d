// RUN: ferrule-opt %s --lower-to-kernel --kernel-normalize --kernel-place -o %t
// DEFINE: %{check} = FileCheck %s --implicit-check-not=kernel.parallel \
// DEFINE:   --implicit-check-not=kernel.reduce --implicit-check-not=kernel.ordered
// RUN: ferrule-opt %t --gpu-schedule=target=sm_86 --cse | %{check} -DWARP=32
// RUN: ferrule-opt %t --gpu-schedule=target=gfx942 --cse | %{check} -DWARP=64

!any = tensor<?xf32, #graph.sizes<n>>

// CHECK: kernel.blocks
// CHECK: kernel.load {{.+}} {kernel.aligned} : {{.+}} -> vector<4xf32>
// CHECK: scf.for
// CHECK: kernel.load {{.+}} -> f32
// CHECK-LABEL: func.func @wide_accesses_and_a_rest(
func.func @wide_accesses_and_a_rest(%x: !any) -> !any {
  %y = graph.negative %x : !any -> !any
  return %y : !any
}

!rows = tensor<?x?xbf16, #graph.sizes<m, n>>
!sums = tensor<?xbf16, #graph.sizes<m>>

// CHECK: arith.remsi %{{.+}}, %c8
// CHECK: scf.if
// CHECK: kernel.load {{.+}} {kernel.aligned} : {{.+}} -> vector<8xi16>
// CHECK: gpu.shuffle xor %{{.+}}, %{{.+}}, %c[[WARP]]_i32
// CHECK: } else {
// CHECK: kernel.load {{.+}} -> i16
// CHECK-LABEL: func.func @the_host_checks_alignment(
func.func @the_host_checks_alignment(%x: !rows) -> !sums {
  %y = graph.sum %x axes = [1] : !rows -> !sums
  return %y : !sums
}

// CHECK: kernel.shared : !kernel.buffer<1056xf32>
// CHECK: gpu.barrier
// CHECK-LABEL: func.func @transposes_go_through_padded_tiles(
func.func @transposes_go_through_padded_tiles(%x: tensor<64x96xf32>) -> tensor<96x64xf32> {
  %y = graph.transpose %x permutation = [1, 0] : tensor<64x96xf32> -> tensor<96x64xf32>
  return %y : tensor<96x64xf32>
}

// CHECK-COUNT-2: kernel.blocks
// CHECK-LABEL: func.func @a_long_sum_takes_two_launches_and_memory_from_the_host(
// CHECK: %[[PARTIALS:.+]] = kernel.alloc {kernel.device = 0 : i64} : !kernel.buffer<512xf32>
// CHECK: kernel.launch {{.+}}, %[[PARTIALS]])
func.func @a_long_sum_takes_two_launches_and_memory_from_the_host(%x: tensor<16777216xf32>)
    -> tensor<f32> {
  %y = graph.sum %x axes = [0] : tensor<16777216xf32> -> tensor<f32>
  return %y : tensor<f32>
}

// CHECK: gpu.shuffle up
// CHECK-LABEL: func.func @scans_shuffle(
func.func @scans_shuffle(%x: tensor<200x500xi32>) -> tensor<200x500xi32> {
  %y = graph.cumulative_sum %x axis = 1 : tensor<200x500xi32> -> tensor<200x500xi32>
  return %y : tensor<200x500xi32>
}

!square = tensor<2048x2048xf32>

// CHECK-COUNT-16: math.fma {{.+}} : vector<4xf32>
// CHECK: math.tanh
// CHECK-NOT: math.tanh
// CHECK-LABEL: func.func @a_large_product_has_8_by_8_sums_and_one_epilogue(
func.func @a_large_product_has_8_by_8_sums_and_one_epilogue(%x: !square, %w: !square) -> !square {
  %p = graph.matmul %x, %w : !square, !square -> !square
  %y = graph.tanh %p : !square -> !square
  return %y : !square
}

// CHECK-NOT: kernel.blocks
// CHECK-LABEL: func.func @nothing_is_launched_for_nothing(
func.func @nothing_is_launched_for_nothing(%x: tensor<0x5xf32>) -> tensor<0x5xf32> {
  %y = graph.exp %x : tensor<0x5xf32> -> tensor<0x5xf32>
  return %y : tensor<0x5xf32>
}
