// RUN: ferrule-opt %s --graph-simplify -o %t && FileCheck %s < %t
// RUN: ferrule-opt %t --graph-simplify | diff %t -

!f = tensor<4xf32>
!i = tensor<4xi32>
!h = tensor<4xbf16>

// CHECK-LABEL: @exact_for_floats(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @exact_for_floats(%x: !f, %y: !f, %c: tensor<4xi1>) -> !f {
  %one = graph.constant dense<1.0> : tensor<f32>
  %zero = graph.constant dense<0.0> : tensor<f32>
  %minus_zero = graph.constant dense<-0.0> : tensor<f32>
  %false = graph.constant dense<false> : tensor<i1>
  %0 = graph.multiply %one, %x : tensor<f32>, !f -> !f
  %1 = graph.divide %0, %one : !f, tensor<f32> -> !f
  %2 = graph.add %1, %minus_zero : !f, tensor<f32> -> !f
  %3 = graph.subtract %2, %zero : !f, tensor<f32> -> !f
  %4 = graph.negative %3 : !f -> !f
  %5 = graph.negative %4 : !f -> !f
  %6 = graph.maximum %5, %x : !f, !f -> !f
  %7 = graph.where %c, %6, %x : tensor<4xi1>, !f, !f -> !f
  %8 = graph.where %false, %y, %7 : tensor<i1>, !f, !f -> !f
  %9 = graph.pow %8, %one : !f, tensor<f32> -> !f
  return %9 : !f
}

// -0 + 0 is +0, inf * 0 and inf - inf are NaN, and 1.5 // 1 is 1.
// CHECK-LABEL: @not_exact_for_floats(
// CHECK: graph.add
// CHECK: graph.multiply
// CHECK: graph.subtract
// CHECK: graph.floor_divide
// CHECK: graph.divide
func.func @not_exact_for_floats(%x: !f) -> !f {
  %one = graph.constant dense<1.0> : tensor<f32>
  %zero = graph.constant dense<0.0> : tensor<f32>
  %three = graph.constant dense<3.0> : tensor<f32>
  %0 = graph.add %x, %zero : !f, tensor<f32> -> !f
  %1 = graph.multiply %0, %zero : !f, tensor<f32> -> !f
  %2 = graph.subtract %1, %1 : !f, !f -> !f
  %3 = graph.floor_divide %2, %one : !f, tensor<f32> -> !f
  %4 = graph.divide %3, %three : !f, tensor<f32> -> !f
  return %4 : !f
}

// CHECK-LABEL: @exact_for_integers(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @exact_for_integers(%x: !i) -> !i {
  %zero = graph.constant dense<0> : !i
  %one = graph.constant dense<1> : !i
  %ones = graph.constant dense<-1> : !i
  %0 = graph.add %zero, %x : !i, !i -> !i
  %1 = graph.floor_divide %0, %one : !i, !i -> !i
  %2 = graph.bitwise_and %1, %ones : !i, !i -> !i
  %3 = graph.bitwise_left_shift %2, %zero : !i, !i -> !i
  %4 = graph.round %3 : !i -> !i
  return %4 : !i
}

// CHECK-LABEL: @identity_that_broadcasts(
// CHECK-NEXT: graph.broadcast %{{.+}} : tensor<f32> -> tensor<4xf32>
// CHECK-NEXT: return
func.func @identity_that_broadcasts(%s: tensor<f32>) -> !f {
  %ones = graph.constant dense<1.0> : !f
  %0 = graph.multiply %s, %ones : tensor<f32>, !f -> !f
  return %0 : !f
}

// CHECK-LABEL: @only_needless_broadcasts_go(
// CHECK-SAME: %[[S:[^:]+]]:
// CHECK-NEXT: %[[B:.+]] = graph.broadcast %[[S]]
// CHECK-NEXT: graph.subtract %[[S]], %[[B]]
func.func @only_needless_broadcasts_go(%s: tensor<f32>) -> !f {
  %b = graph.broadcast %s : tensor<f32> -> !f
  %0 = graph.subtract %b, %b : !f, !f -> !f
  return %0 : !f
}

// CHECK-LABEL: @cheaper_ops(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: %[[SQUARE:.+]] = graph.multiply %[[X]], %[[X]]
// CHECK-NEXT: %[[CUBE:.+]] = graph.multiply %[[SQUARE]], %[[X]]
// CHECK-NEXT: %[[ROOT:.+]] = graph.sqrt %[[CUBE]]
// CHECK-NEXT: %[[ONE:.+]] = graph.constant dense<1.0
// CHECK-NEXT: %[[INVERSE:.+]] = graph.divide %[[ONE]], %[[ROOT]]
// CHECK-NEXT: %[[EIGHTH:.+]] = graph.constant dense<1.250000e-01>
// CHECK-NEXT: graph.multiply %[[INVERSE]], %[[EIGHTH]]
func.func @cheaper_ops(%x: !f) -> !f {
  %three = graph.constant dense<3.0> : tensor<f32>
  %half = graph.constant dense<0.5> : tensor<f32>
  %minus_one = graph.constant dense<-1.0> : tensor<f32>
  %eight = graph.constant dense<8.0> : tensor<f32>
  %0 = graph.pow %x, %three : !f, tensor<f32> -> !f
  %1 = graph.pow %0, %half : !f, tensor<f32> -> !f
  %2 = graph.pow %1, %minus_one : !f, tensor<f32> -> !f
  %3 = graph.divide %2, %eight : !f, tensor<f32> -> !f
  return %3 : !f
}

// CHECK-LABEL: @widening_casts_merge(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK-NEXT: return %[[X]]
func.func @widening_casts_merge(%x: !h) -> !h {
  %0 = graph.cast %x : !h -> !f
  %1 = graph.cast %0 : !f -> !h
  return %1 : !h
}

// CHECK-LABEL: @casts_that_round_stay(
// CHECK-NEXT: graph.cast {{.+}} -> tensor<4xbf16>
// CHECK-NEXT: graph.exp
// CHECK-NEXT: graph.cast {{.+}} : tensor<4xbf16> -> tensor<4xbf16>
// CHECK-NEXT: graph.cast {{.+}} -> tensor<4xi32>
// CHECK-NEXT: graph.cast {{.+}} -> tensor<4xf32>
func.func @casts_that_round_stay(%x: !f) -> !f {
  %0 = graph.cast %x : !f -> !h
  %1 = graph.exp %0 : !h -> !h
  %2 = graph.cast %1 : !h -> !h
  %3 = graph.cast %2 : !h -> !i
  %4 = graph.cast %3 : !i -> !f
  return %4 : !f
}

// CHECK-LABEL: @constants_broadcast(
// CHECK-NEXT: graph.constant dense<{{\[}}[16, 26], [17, 27]]>
// CHECK-NEXT: return
func.func @constants_broadcast() -> tensor<2x2xi64> {
  %column = graph.constant dense<[[1], [2]]> : tensor<2x1xi64>
  %row = graph.constant dense<[10, 20]> : tensor<2xi64>
  %five = graph.size value = 5 : tensor<i64>
  %0 = graph.add %column, %row : tensor<2x1xi64>, tensor<2xi64> -> tensor<2x2xi64>
  %1 = graph.add %0, %five : tensor<2x2xi64>, tensor<i64> -> tensor<2x2xi64>
  return %1 : tensor<2x2xi64>
}

// CHECK-LABEL: @transcendentals_are_left(
// CHECK: graph.exp
func.func @transcendentals_are_left() -> tensor<f32> {
  %c = graph.constant dense<1.0> : tensor<f32>
  %0 = graph.exp %c : tensor<f32> -> tensor<f32>
  return %0 : tensor<f32>
}

// Merging the sums makes the maximum an identity. The differences are not equal.
// CHECK-LABEL: @equal_ops_merge(
// CHECK-NEXT: %[[SUM:.+]] = graph.add
// CHECK-NEXT: %[[A:.+]] = graph.subtract
// CHECK-NEXT: %[[B:.+]] = graph.subtract
// CHECK-NEXT: return %[[SUM]], %[[A]], %[[B]]
func.func @equal_ops_merge(%x: !f, %y: !f) -> (!f, !f, !f) {
  %0 = graph.add %x, %y : !f, !f -> !f
  %1 = graph.add %y, %x : !f, !f -> !f
  %2 = graph.maximum %0, %1 : !f, !f -> !f
  %3 = graph.subtract %x, %y : !f, !f -> !f
  %4 = graph.subtract %y, %x : !f, !f -> !f
  return %2, %3, %4 : !f, !f, !f
}
