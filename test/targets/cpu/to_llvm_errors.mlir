// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --convert-kernel-to-llvm

// expected-error @+1 {{an entry point takes and gives buffers with 64-bit layouts, not f32}}
func.func @scalar(%x: f32) { return }

// -----

// expected-error @+1 {{64-bit layouts, not !kernel.buffer<?xf32, si32>}}
func.func @narrow_layout(%x: !kernel.buffer<?xf32, si32>) { return }

// -----

// expected-error @+1 {{an init function takes no arguments}}
func.func @init(%x: !kernel.buffer<f32>) attributes {kernel.init} { return }

// -----

func.func @one_name_two_types() {
  %0 = kernel.weight name = "w" : !kernel.buffer<2xf32>
  // expected-error @+2 {{kernel.weight: "w" has another dtype, device or other sizes elsewhere}}
  // expected-error @+1 {{failed to legalize}}
  %1 = kernel.weight name = "w" : !kernel.buffer<3xf32>
  return
}

// -----

kernel.func @unscheduled(%n: i64) {
  // expected-error @+1 {{failed to legalize operation 'kernel.parallel'}}
  kernel.parallel i64 (%i < %n) {}
}
