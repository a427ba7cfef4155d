// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --expand-math \
// RUN:   | FileCheck %s --implicit-check-not=index --implicit-check-not=memref

// CHECK-LABEL: @hot_functions_are_straight_line(
// CHECK-NOT: {{math\.(exp|tanh|erf|log)|scf\.|maximumf|minimumf}}
// CHECK: math.fma {{.*}} : vector<16xf32>
// CHECK-NOT: {{math\.(exp|tanh|erf|log)|scf\.|maximumf|minimumf}}
// CHECK: return
func.func @hot_functions_are_straight_line(%x: vector<16xf32>) -> vector<16xf32> {
  %a = math.exp %x : vector<16xf32>
  %b = math.tanh %a : vector<16xf32>
  %c = math.erf %b : vector<16xf32>
  %d = math.log %c : vector<16xf32>
  return %d : vector<16xf32>
}

// -----

// CHECK-LABEL: @long_reduction_runs_only_for_a_huge_lane(
// CHECK: %[[HUGE:.+]] = arith.cmpf ogt
// CHECK: %[[ANY:.+]] = vector.reduction <or>, %[[HUGE]] : vector<3xi1>
// CHECK: scf.if %[[ANY]]
// CHECK: scf.for {{.*}} : i32 {
// CHECK: arith.select %[[HUGE]]
// CHECK: } else {
// CHECK-NOT: math.sin
func.func @long_reduction_runs_only_for_a_huge_lane(%x: vector<3xf64>) -> vector<3xf64> {
  %y = math.sin %x : vector<3xf64>
  return %y : vector<3xf64>
}

// -----

// CHECK-LABEL: @scalars_need_no_vectors(
// CHECK-NOT: {{vector|arith.remf}}
// CHECK: scf.while
// CHECK-NOT: {{vector|arith.remf|math.cos}}
// CHECK: return
func.func @scalars_need_no_vectors(%x: f32, %y: f32, %c: i1) -> f32 {
  %r = scf.if %c -> f32 {
    %a = arith.remf %x, %y : f32
    %b = math.cos %a : f32
    scf.yield %b : f32
  } else {
    scf.yield %x : f32
  }
  return %r : f32
}

// -----

// CHECK-LABEL: @instructions_stay(
// CHECK-NEXT: math.sqrt
// CHECK-NEXT: math.floor
// CHECK-NEXT: return
func.func @instructions_stay(%x: f32) -> f32 {
  %a = math.sqrt %x : f32
  %b = math.floor %a : f32
  return %b : f32
}

// -----

func.func @rejects_other_types(%half: f16, %matrix: vector<2x2xf32>, %bit: i1) {
  // expected-error @+1 {{math.exp: can expand only scalars and 1-D vectors of f32, f64 and i8 to i64, not f16}}
  %a = math.exp %half : f16
  // expected-error @+1 {{not vector<2x2xf32>}}
  %b = math.log %matrix : vector<2x2xf32>
  // expected-error @+1 {{not i1}}
  %c = math.ipowi %bit, %bit : i1
  return
}
