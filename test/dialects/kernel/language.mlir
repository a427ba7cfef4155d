// RUN: ferrule-opt %s --split-input-file --verify-diagnostics | ferrule-opt --split-input-file \
// RUN:   | FileCheck %s

// CHECK-LABEL: @round_trip
// CHECK: kernel.apply %{{.+}}, %{{.+}} function = floor_divide, dtype = ui32 : i32, i32 -> i32
// CHECK: kernel.cast %{{.+}} from = ui32, to = bf16 : i32 -> f32
// CHECK: kernel.shuffle
// CHECK: kernel.atomic {{.*}} kind = compare_exchange
// CHECK: kernel.print {{.*}} format = "{u} {{[{][{]}} {.3f}"
kernel.func @round_trip(%x: !kernel.buffer<2x2xui32>, %v: i32, %n: index) {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    %q = kernel.apply %v, %v function = floor_divide, dtype = ui32 : i32, i32 -> i32
    %f = kernel.cast %q from = ui32, to = bf16 : i32 -> f32
    %g = kernel.shuffle %f, %i : f32, index -> f32
    %old = kernel.atomic %x, %i, %j, %v, %q kind = compare_exchange : !kernel.buffer<2x2xui32>, index, index, i32, i32 -> i32
    kernel.print %old, %g format = "{u} {{ {.3f}" {} : i32, f32
  }
}

// -----

kernel.func @unknown_function(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{'matmul' is no elementwise function}}
  %0 = kernel.apply %f function = matmul, dtype = f32 : f32 -> f32
}

// -----

kernel.func @wrong_count(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{add takes 2 arguments, but is given 1}}
  %0 = kernel.apply %f function = add, dtype = f32 : f32 -> f32
}

// -----

kernel.func @wrong_operand(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{an operand must be f64, not f32}}
  %0 = kernel.apply %f function = exp, dtype = f64 : f32 -> f64
}

// -----

kernel.func @wrong_dtype(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{exp does not take int32}}
  %0 = kernel.apply %v function = exp, dtype = i32 : i32 -> i32
}

// -----

kernel.func @wrong_result(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{the result must be i1, not f32}}
  %0 = kernel.apply %f function = isnan, dtype = f32 : f32 -> f32
}

// -----

kernel.func @cast_to_no_dtype(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{i7 is neither a dtype nor index}}
  %0 = kernel.cast %f from = f32, to = i7 : f32 -> i7
}

// -----

kernel.func @shuffle_without_threads(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{must be inside a kernel.blocks}}
  %0 = kernel.shuffle %f, %i : f32, index -> f32
}

// -----

kernel.func @too_many_fields(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{has more fields than its 1 values}}
  kernel.print %f format = "{}{}" {} : f32
}

// -----

kernel.func @too_few_fields(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{has 0 fields for 1 values}}
  kernel.print %f format = "" {} : f32
}

// -----

kernel.func @wrong_field(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{a field is}}
  kernel.print %v format = "{.3f}" {} : i32
}

// -----

kernel.func @unknown_atomic(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{its kind is add, min}}
  %0 = kernel.atomic %x, %i, %f kind = mul : !kernel.buffer<2x2xf32>, index, f32 -> f32
}

// -----

kernel.func @atomic_without_value(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{takes a buffer, a position and a value}}
  %0 = kernel.atomic %x kind = add : !kernel.buffer<2x2xf32> -> f32
}

// -----

kernel.func @atomic_bits_of_floats(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{an atomic xor needs integers of 32 or 64 bits, not float32}}
  %0 = kernel.atomic %x, %i, %f kind = xor : !kernel.buffer<2x2xf32>, index, f32 -> f32
}

// -----

kernel.func @atomic_without_position(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{a buffer of rank 2 is given 0 indices}}
  %0 = kernel.atomic %x, %f kind = add : !kernel.buffer<2x2xf32>, f32 -> f32
}

// -----

kernel.func @atomic_of_another_type(%x: !kernel.buffer<2x2xf32>, %f: f32, %v: i32, %i: index) {
  // expected-error @+1 {{its values and its result must be f32}}
  %0 = kernel.atomic %x, %i, %v kind = add : !kernel.buffer<2x2xf32>, index, i32 -> f32
}
