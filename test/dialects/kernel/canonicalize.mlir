// RUN: ferrule-opt %s --canonicalize | FileCheck %s

!matrix = !kernel.buffer<?x4xf32>

// CHECK-LABEL: @known_sizes(
// CHECK-SAME: %[[N:[^:]+]]: index, %[[X:[^:]+]]:
// CHECK: %[[FOUR:.+]] = arith.constant 4 : index
// CHECK-NEXT: %[[ROWS:.+]] = kernel.dim %[[X]] axis = 0
// CHECK-NEXT: return %[[FOUR]], %[[N]], %[[ROWS]]
func.func @known_sizes(%n: index, %x: !matrix) -> (index, index, index) {
  %y = kernel.alloc %n : index -> !matrix
  %0 = kernel.dim %x axis = 1 : !matrix -> index
  %1 = kernel.dim %y axis = 0 : !matrix -> index
  %2 = kernel.dim %x axis = 0 : !matrix -> index
  return %0, %1, %2 : index, index, index
}

// CHECK-LABEL: @constants_fold_if_they_fit(
// CHECK: %[[FITS:.+]] = arith.constant 300 : i16
// CHECK: %[[KEPT:.+]] = kernel.rebind %{{.+}} : index -> i8
// CHECK: return %[[FITS]], %[[KEPT]]
func.func @constants_fold_if_they_fit() -> (i16, i8) {
  %c = arith.constant 300 : index
  %0 = kernel.rebind %c : index -> i16
  %1 = kernel.rebind %c : index -> i8
  return %0, %1 : i16, i8
}

// CHECK-LABEL: @constant_to_unsigned_and_vectors(
// CHECK: kernel.rebind %{{.+}} : index -> ui8
// CHECK: kernel.rebind %{{.+}} : vector<2xindex> -> vector<2xi32>
func.func @constant_to_unsigned_and_vectors() -> (ui8, vector<2xi32>) {
  %c = arith.constant 3 : index
  %lanes = arith.constant dense<3> : vector<2xindex>
  %0 = kernel.rebind %c : index -> ui8
  %1 = kernel.rebind %lanes : vector<2xindex> -> vector<2xi32>
  return %0, %1 : ui8, vector<2xi32>
}

// CHECK-LABEL: @widening_and_back_cancel(
// CHECK-SAME: %[[I:[^:]+]]:
// CHECK-NEXT: return %[[I]]
func.func @widening_and_back_cancel(%i: i32) -> i32 {
  %0 = kernel.rebind %i : i32 -> index
  %1 = kernel.rebind %0 : index -> i32
  %2 = kernel.rebind %1 : i32 -> i32
  return %2 : i32
}

// CHECK-LABEL: @narrowings_merge(
// CHECK-SAME: %[[I:[^:]+]]:
// CHECK-NEXT: %[[R:.+]] = kernel.rebind %[[I]] : index -> i8
// CHECK-NEXT: return %[[R]]
func.func @narrowings_merge(%i: index) -> i8 {
  %0 = kernel.rebind %i : index -> i32
  %1 = kernel.rebind %0 : i32 -> i8
  return %1 : i8
}

// The narrowing claims that the value fits.
// CHECK-LABEL: @narrowing_and_back_stay(
// CHECK-NEXT: kernel.rebind %{{.+}} : index -> i32
// CHECK-NEXT: kernel.rebind %{{.+}} : i32 -> index
func.func @narrowing_and_back_stay(%i: index) -> index {
  %0 = kernel.rebind %i : index -> i32
  %1 = kernel.rebind %0 : i32 -> index
  return %1 : index
}

// CHECK-LABEL: @extract_reads_the_source(
// CHECK-SAME: %{{[^:]+}}: i32, %[[J:[^:]+]]: i32
// CHECK-NEXT: return %[[J]]
func.func @extract_reads_the_source(%i: i32, %j: i32) -> i32 {
  %list = kernel.pack %i, %j : i32, i32 -> !kernel.indices<2xsi32>
  %wide = kernel.rebind %list : !kernel.indices<2xsi32> -> !kernel.indices<2xindex>
  %0 = kernel.extract %wide position = 1 : !kernel.indices<2xindex> -> i32
  return %0 : i32
}

// CHECK-LABEL: @only_passed_checks_go(
// CHECK-NOT: "passes"
// CHECK: "fails"
// CHECK: "open"
func.func @only_passed_checks_go(%open: i1) {
  %true = arith.constant true
  %false = arith.constant false
  kernel.check %true error = shape, message = "passes" : i1
  kernel.check %false error = shape, message = "fails" : i1
  kernel.check %open error = shape, message = "open" : i1
  return
}

// CHECK-LABEL: @only_loops_with_effects_stay(
// CHECK-NEXT: kernel.ordered
// CHECK-NEXT: kernel.store
// CHECK-NOT: kernel.parallel
kernel.func @only_loops_with_effects_stay(%x: !matrix, %n: index, %v: f32) {
  kernel.ordered (%i < %n) {
    kernel.store %v, %x[%i] : f32, !matrix
  }
  kernel.parallel (%i < %n) {
    %0 = kernel.load %x[%i] : !matrix -> f32
  }
}
