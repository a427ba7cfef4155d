// RUN: ferrule-opt %s --split-input-file --graph-simplify --graph-fuse \
// RUN:   | FileCheck %s --implicit-check-not=kernel.func --implicit-check-not='= kernel.alloc'

!rows = tensor<?x64xf32, #graph.sizes<n, 64>>

// The two axes become one loop.
// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.parallel (%[[I:[^ ]+]] < %{{[^ ,]+}}) {
// CHECK-NEXT: %[[X:.+]] = kernel.load %{{.+}}[%[[I]]]
// CHECK-NEXT: %[[EXP:.+]] = math.exp %[[X]]
// CHECK-NEXT: %[[SUM:.+]] = arith.addf %[[EXP]], %[[X]]
// CHECK-NEXT: kernel.store %[[SUM]], %{{.+}}[%[[I]]]
// CHECK: func.func @chain(%{{.+}}: !kernel.buffer<?x64xf32> {kernel.name = "x", kernel.sizes = #kernel.sizes<n, 64>})
// CHECK: = kernel.alloc
func.func @chain(%x: !rows {graph.name = "x"}) -> !rows {
  %0 = graph.exp %x : !rows -> !rows
  %1 = graph.add %0, %x : !rows, !rows -> !rows
  return %1 : !rows
}

// -----

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.load
// CHECK-NOT: kernel.load
// CHECK: func.func @views_are_offsets(
// CHECK: = kernel.alloc : !kernel.buffer<3x4xf32>
func.func @views_are_offsets(%x: tensor<24xf32>) -> tensor<3x4xf32> {
  %0 = graph.reshape %x : tensor<24xf32> -> tensor<4x6xf32>
  %1 = graph.transpose %0 permutation = [1, 0] : tensor<4x6xf32> -> tensor<6x4xf32>
  %2 = graph.slice %1 starts = [5, 0], steps = [-2, 1] : tensor<6x4xf32> -> tensor<3x4xf32>
  %3 = graph.negative %2 : tensor<3x4xf32> -> tensor<3x4xf32>
  return %3 : tensor<3x4xf32>
}

// -----

// The row does not follow the first axis, so the axes stay apart.
// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.parallel (%{{[^ ]+}} < %{{[^ ]+}}, %[[J:[^ ]+]] < %{{[^ ]+}}) {
// CHECK: kernel.load %{{.+}}[%[[J]]] : !kernel.buffer<64xf32>
// CHECK: func.func @broadcast(
// CHECK: = kernel.alloc
func.func @broadcast(%x: tensor<8x64xf32>, %row: tensor<64xf32>) -> tensor<8x64xf32> {
  %0 = graph.add %x, %row : tensor<8x64xf32>, tensor<64xf32> -> tensor<8x64xf32>
  return %0 : tensor<8x64xf32>
}

// -----

// Fused, each exp would be computed 512 times.
// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: math.exp
// CHECK: kernel.func
// CHECK-NOT: math.exp
// CHECK: func.func @costly_broadcast_is_stored(
// CHECK-COUNT-2: = kernel.alloc
func.func @costly_broadcast_is_stored(%x: tensor<512x64xf32>, %row: tensor<64xf32>)
    -> tensor<512x64xf32> {
  %0 = graph.exp %row : tensor<64xf32> -> tensor<64xf32>
  %1 = graph.add %x, %0 : tensor<512x64xf32>, tensor<64xf32> -> tensor<512x64xf32>
  return %1 : tensor<512x64xf32>
}

// -----

!rows = tensor<?x64xf32, #graph.sizes<n, 64>>
!each = tensor<?xf32, #graph.sizes<n>>
!column = tensor<?x1xf32, #graph.sizes<n, 1>>

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.parallel
// CHECK: kernel.reduce max
// CHECK: kernel.reduce add
// CHECK: kernel.parallel
// CHECK: func.func @softmax(
// CHECK: = kernel.alloc
func.func @softmax(%x: !rows) -> !rows {
  %max = graph.max %x axes = [1] : !rows -> !each
  %max_column = graph.reshape %max : !each -> !column
  %shifted = graph.subtract %x, %max_column : !rows, !column -> !rows
  %exp = graph.exp %shifted : !rows -> !rows
  %sum = graph.sum %exp axes = [1] : !rows -> !each
  %sum_column = graph.reshape %sum : !each -> !column
  %y = graph.divide %exp, %sum_column : !rows, !column -> !rows
  return %y : !rows
}

// -----

!rows = tensor<?x64xf32, #graph.sizes<n, 64>>
!each = tensor<?xf32, #graph.sizes<n>>
!column = tensor<?x1xf32, #graph.sizes<n, 1>>

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.parallel
// CHECK-COUNT-2: kernel.reduce add
// CHECK: kernel.parallel
// CHECK: func.func @layer_norm(
// CHECK: = kernel.alloc
func.func @layer_norm(%x: !rows, %gain: tensor<64xf32>) -> !rows {
  %count = graph.constant dense<64.0> : tensor<f32>
  %sum = graph.sum %x axes = [1] : !rows -> !each
  %mean = graph.divide %sum, %count : !each, tensor<f32> -> !each
  %mean_column = graph.reshape %mean : !each -> !column
  %centred = graph.subtract %x, %mean_column : !rows, !column -> !rows
  %squares = graph.multiply %centred, %centred : !rows, !rows -> !rows
  %total = graph.sum %squares axes = [1] : !rows -> !each
  %variance = graph.divide %total, %count : !each, tensor<f32> -> !each
  %scale = graph.rsqrt %variance : !each -> !each
  %scale_column = graph.reshape %scale : !each -> !column
  %normal = graph.multiply %centred, %scale_column : !rows, !column -> !rows
  %y = graph.multiply %normal, %gain : !rows, tensor<64xf32> -> !rows
  return %y : !rows
}

// -----

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: %[[PRODUCT:.+]] = kernel.reduce add
// CHECK: %[[BIASED:.+]] = arith.addf %[[PRODUCT]],
// CHECK: math.tanh %[[BIASED]]
// CHECK: func.func @matmul_epilogue(
// CHECK: = kernel.alloc
func.func @matmul_epilogue(%x: tensor<32x48xf32>, %w: tensor<48x64xf32>, %b: tensor<64xf32>)
    -> tensor<32x64xf32> {
  %0 = graph.matmul %x, %w : tensor<32x48xf32>, tensor<48x64xf32> -> tensor<32x64xf32>
  %1 = graph.add %0, %b : tensor<32x64xf32>, tensor<64xf32> -> tensor<32x64xf32>
  %2 = graph.tanh %1 : tensor<32x64xf32> -> tensor<32x64xf32>
  return %2 : tensor<32x64xf32>
}

// -----

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.reduce add
// CHECK-NOT: kernel.reduce
// CHECK: kernel.func
// CHECK: func.func @matmuls_stay_apart(
// CHECK-COUNT-2: = kernel.alloc
func.func @matmuls_stay_apart(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = graph.matmul %x, %x : tensor<64x64xf32>, tensor<64x64xf32> -> tensor<64x64xf32>
  %1 = graph.matmul %0, %x : tensor<64x64xf32>, tensor<64x64xf32> -> tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}

// -----

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.reduce add (%{{[^ ]+}} < %c120) -> f32
// CHECK: func.func @reduced_axes_merge(
// CHECK: = kernel.alloc
func.func @reduced_axes_merge(%x: tensor<4x5x6xf32>) -> tensor<f32> {
  %0 = graph.sum %x axes = [0, 1, 2] : tensor<4x5x6xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: arith.extf
// CHECK-NOT: arith.truncf
// CHECK: arith.addf {{.+}} : f32
// CHECK-NEXT: arith.truncf
// CHECK: func.func @halves_round_once(
// CHECK: = kernel.alloc
func.func @halves_round_once(%x: tensor<8xbf16>) -> tensor<8xbf16> {
  %0 = graph.multiply %x, %x : tensor<8xbf16>, tensor<8xbf16> -> tensor<8xbf16>
  %1 = graph.add %0, %x : tensor<8xbf16>, tensor<8xbf16> -> tensor<8xbf16>
  return %1 : tensor<8xbf16>
}

// -----

// CHECK-LABEL: module {
// CHECK: kernel.func
// CHECK: kernel.check {{.+}} error = index, message = "graph.gather: index {0} is out of range
// CHECK: math.exp
// CHECK: func.func @gather_checks_its_index(
// CHECK: = kernel.alloc
func.func @gather_checks_its_index(%x: tensor<9xf32>, %i: tensor<4xi32>) -> tensor<4xf32> {
  %0 = graph.gather %x, %i axis = 0 : tensor<9xf32>, tensor<4xi32> -> tensor<4xf32>
  %1 = graph.exp %0 : tensor<4xf32> -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
