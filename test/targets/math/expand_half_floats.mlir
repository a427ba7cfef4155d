// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --expand-half-floats \
// RUN:   | FileCheck %s --implicit-check-not=bf16

// CHECK-LABEL: @widening_is_a_shift(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK: %[[WIDE:.+]] = arith.extui %[[X]] : vector<8xi16> to vector<8xi32>
// CHECK: %[[BITS:.+]] = arith.shli %[[WIDE]]
// CHECK: %[[Y:.+]] = arith.bitcast %[[BITS]] : vector<8xi32> to vector<8xf32>
// CHECK: return %[[Y]]
func.func @widening_is_a_shift(%x: vector<8xi16>) -> vector<8xf32> {
  %half = arith.bitcast %x : vector<8xi16> to vector<8xbf16>
  %y = arith.extf %half : vector<8xbf16> to vector<8xf32>
  return %y : vector<8xf32>
}

// -----

// CHECK-LABEL: @cast_there_and_back_still_rounds(
// CHECK: arith.constant 32767
// CHECK: %[[HALF:.+]] = arith.trunci
// CHECK: arith.extui %[[HALF]]
func.func @cast_there_and_back_still_rounds(%x: f32) -> f32 {
  %half = arith.truncf %x : f32 to bf16
  %y = arith.extf %half : bf16 to f32
  return %y : f32
}

// -----

// CHECK-LABEL: @constants_become_bits(
// CHECK: arith.constant -16512 : i16
// CHECK: arith.constant dense<16256> : vector<2xi16>
// CHECK: arith.constant dense<[16256, 16384]> : vector<2xi16>
func.func @constants_become_bits() -> (f32, vector<2xf32>, vector<2xi16>) {
  %scalar = arith.constant -1.0 : bf16
  %splat = arith.constant dense<1.0> : vector<2xbf16>
  %list = arith.constant dense<[1.0, 2.0]> : vector<2xbf16>
  %a = arith.extf %scalar : bf16 to f32
  %b = arith.extf %splat : vector<2xbf16> to vector<2xf32>
  %c = arith.bitcast %list : vector<2xbf16> to vector<2xi16>
  return %a, %b, %c : f32, vector<2xf32>, vector<2xi16>
}

// -----

// CHECK-LABEL: @f16_and_f32_stay_native(
// CHECK-NEXT: arith.truncf %{{.+}} : f32 to f16
// CHECK-NEXT: arith.extf %{{.+}} : f16 to f32
// CHECK-NEXT: return
func.func @f16_and_f32_stay_native(%x: f32) -> f32 {
  %half = arith.truncf %x : f32 to f16
  %y = arith.extf %half : f16 to f32
  return %y : f32
}

// -----

// CHECK-LABEL: @f16_and_f64_go_through_f32(
// CHECK: arith.truncf %{{.+}} : f64 to f32
// CHECK: arith.ori
// CHECK: arith.truncf %{{.+}} : f32 to f16
// CHECK: arith.extf %{{.+}} : f16 to f32
// CHECK: arith.extf %{{.+}} : f32 to f64
func.func @f16_and_f64_go_through_f32(%x: f64) -> f64 {
  %half = arith.truncf %x : f64 to f16
  %y = arith.extf %half : f16 to f64
  return %y : f64
}

// -----

func.func @rejects_arithmetic(%x: i16) {
  %half = arith.bitcast %x : i16 to bf16
  // expected-error @+1 {{arith.addf: a bf16 value may only be bitcast, extended to f32 or f64}}
  %y = arith.addf %half, %half : bf16
  return
}

// -----

// CHECK-LABEL: @a_gpu_rounds_from_f32_itself(
// CHECK-SAME: %[[X:[^:]+]]: f32
// CHECK: arith.truncf %[[X]] : f32 to bf16
// CHECK: arith.truncf %{{.+}} : f64 to f32
// CHECK: arith.ori
// CHECK: arith.truncf %{{.+}} : f32 to bf16
// CHECK-COUNT-2: arith.bitcast %{{.+}} : bf16 to i16
gpu.module @kernels {
  gpu.func @a_gpu_rounds_from_f32_itself(%x: f32, %y: f64, %p: !llvm.ptr<1>) kernel {
    %a = arith.truncf %x : f32 to bf16
    %b = arith.truncf %y : f64 to bf16
    %a_bits = arith.bitcast %a : bf16 to i16
    %b_bits = arith.bitcast %b : bf16 to i16
    llvm.store %a_bits, %p : i16, !llvm.ptr<1>
    llvm.store %b_bits, %p : i16, !llvm.ptr<1>
    gpu.return
  }
}
