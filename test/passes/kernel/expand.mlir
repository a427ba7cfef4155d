// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --kernel-expand | FileCheck %s

// CHECK-LABEL: @natural_indices_divide_plainly
// CHECK: %[[N:.+]] = kernel.dim
// CHECK: arith.divsi %[[N]], %{{.+}} : index
// CHECK-NOT: arith.select
// CHECK: kernel.print
// CHECK: arith.select
kernel.func @natural_indices_divide_plainly(%x: !kernel.buffer<?xf32>, %any: index) {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf32> -> index
  %four = arith.constant 4 : index
  %q = kernel.apply %n, %four function = floor_divide, dtype = index : index, index -> index
  kernel.print %q format = "{}" {} : index
  %r = kernel.apply %any, %four function = floor_divide, dtype = index : index, index -> index
  kernel.print %r format = "{}" {} : index
}

// -----

// CHECK-LABEL: @wide_values_shuffle_in_halves
// CHECK-COUNT-2: gpu.shuffle xor {{.*}} : i32
kernel.func @wide_values_shuffle_in_halves(%v: f64, %n: index) {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    %other = kernel.shuffle %v, %i : f64, index -> f64
  }
}

// -----

!line = !kernel.buffer<?xf32>

// CHECK-LABEL: kernel.func @copy
// CHECK-NOT: attributes
// CHECK: kernel.check {{.*}} axis 0 of 'out', of size {1}
// CHECK: kernel.parallel
// CHECK: kernel.check {{.*}} axis 0 of 'x', of size {1}
// CHECK-NOT: kernel.check
// CHECK: func.func @sizes_are_checked_before_the_launch
// CHECK: kernel.check {{.*}} "copy: axis 0 of 'x' has size {0}, but must have size {1}"
// CHECK: %[[VIEW:.+]] = kernel.view {{.*}} -> !kernel.buffer<4xf32>
// CHECK: kernel.launch @copy(%{{.+}}, %[[VIEW]], %{{.+}})
kernel.func @copy(%out: !line, %x: !kernel.buffer<4xf32>, %n: index) attributes {
    kernel.name = "copy", kernel.check_bounds,
    arg_attrs = [{kernel.name = "out"}, {kernel.name = "x"}, {}]} {
  kernel.parallel (%i < %n) {
    %v = kernel.load %x[%n] : !kernel.buffer<4xf32> -> f32
    kernel.store %v, %out[%i] : f32, !line
  }
}

func.func @sizes_are_checked_before_the_launch(%out: !line, %x: !line) {
  %n = arith.constant 3 : index
  kernel.launch @copy(%out, %x, %n) : !line, !line, index
  return
}

// -----

kernel.func @negative_grid(%v: f32) attributes {kernel.name = "k"} {
  %one = arith.constant 1 : index
  %n = arith.constant -1 : index
  // expected-error @+1 {{a grid has 0 or more blocks along y, not -1}}
  kernel.blocks (%a < %one, %b < %n, %c < %one, %i < %one, %j < %one, %k < %one) {
  }
}

// -----

kernel.func @deep_block(%v: f32) attributes {kernel.name = "k"} {
  %one = arith.constant 1 : index
  %n = arith.constant 65 : index
  // expected-error @+1 {{a block has 1 to 64 threads along z, not 65}}
  kernel.blocks (%a < %one, %b < %one, %c < %one, %i < %one, %j < %one, %k < %n) {
  }
}

// -----

kernel.func @large_block(%v: f32) attributes {kernel.name = "k"} {
  %one = arith.constant 1 : index
  %n = arith.constant 40 : index
  // expected-error @+1 {{a block has at most 1024 threads, not 1600}}
  kernel.blocks (%a < %one, %b < %one, %c < %one, %i < %n, %j < %n, %k < %one) {
  }
}

// -----

kernel.func @partial_warp(%v: f32) attributes {kernel.name = "k"} {
  %one = arith.constant 1 : index
  %n = arith.constant 40 : index
  // expected-error @+1 {{needs a multiple of 32 threads in a block, not 40}}
  kernel.blocks (%a < %one, %b < %one, %c < %one, %i < %n, %j < %one, %k < %one) {
    %other = kernel.shuffle %v, %i : f32, index -> f32
  }
}
