// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @float(%x: f32) {
  // expected-error @+1 {{cannot rebind f32 to index: f32 is not an index, an index list or a buffer}}
  %0 = kernel.rebind %x : f32 -> index
  return
}

// -----

func.func @kinds(%x: !kernel.indices<2xsi32>) {
  // expected-error @+1 {{one is an index list and the other an index}}
  %0 = kernel.rebind %x : !kernel.indices<2xsi32> -> index
  return
}

// -----

func.func @lengths(%x: !kernel.indices<2xsi32>) {
  // expected-error @+1 {{the lengths differ: 2 and 3}}
  %0 = kernel.rebind %x : !kernel.indices<2xsi32> -> !kernel.indices<3xsi64>
  return
}

// -----

func.func @lanes(%x: vector<2xi32>) {
  // expected-error @+1 {{the vectors' lengths differ}}
  %0 = kernel.rebind %x : vector<2xi32> -> vector<4xi64>
  return
}

// -----

func.func @dtypes(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{the element types differ: float32 and int32}}
  %0 = kernel.rebind %x : !kernel.buffer<2x3xf32> -> !kernel.buffer<2x3xi32>
  return
}

// -----

func.func @ranks(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{the ranks differ: 2 and 1}}
  %0 = kernel.rebind %x : !kernel.buffer<2x3xf32> -> !kernel.buffer<6xf32>
  return
}

// -----

func.func @sizes(%x: !kernel.buffer<2x3xf32>) {
  // expected-error @+1 {{the sizes of axis 1 differ: 3 and ?}}
  %0 = kernel.rebind %x : !kernel.buffer<2x3xf32> -> !kernel.buffer<2x?xf32>
  return
}

// -----

func.func @short_pack(%i: index) {
  // expected-error @+1 {{1 indices do not make !kernel.indices<2xsi32>}}
  %0 = kernel.pack %i : index -> !kernel.indices<2xsi32>
  return
}

// -----

func.func @extract_from_index(%i: index) {
  // expected-error @+1 {{takes an index list and gives an index}}
  %0 = kernel.extract %i position = 0 : index -> index
  return
}

// -----

func.func @no_such_position(%at: !kernel.indices<2xsi32>) {
  // expected-error @+1 {{a list of 2 has no position 2}}
  %0 = kernel.extract %at position = 2 : !kernel.indices<2xsi32> -> index
  return
}

// -----

func.func @narrow_product(%n: i32) {
  // expected-error @+1 {{its operands and result must all be index, or all i64}}
  %0 = kernel.product %n, %n : i32, i32 -> i32
  return
}

// -----

kernel.func @product_in_kernel(%n: index) {
  // expected-error @+1 {{belongs in a host function}}
  %0 = kernel.product %n, %n : index, index -> index
}

// -----

func.func @condition(%n: index) {
  // expected-error @+1 {{its condition must be i1}}
  kernel.check %n error = shape, message = "" : index
  return
}

// -----

func.func @five_values(%c: i1, %n: i8) {
  // expected-error @+1 {{its message can show 4 values, not 5}}
  kernel.check %c, %n, %n, %n, %n, %n error = shape, message = "" : i1, i8, i8, i8, i8, i8
  return
}

// -----

func.func @kind_of_error(%c: i1) {
  // expected-error @+1 {{its error is shape or index, not 'fatal'}}
  kernel.check %c error = fatal, message = "" : i1
  return
}

// -----

func.func @too_many_bits(%n: index) {
  // expected-error @+1 {{takes #kernel.sizes as its bounds and 2 to 64 bits, and gives i1}}
  %0 = kernel.fits %n bits = 65, bounds = #kernel.sizes<v0> : index -> i1
  return
}

// -----

func.func @shrinking_bound(%n: index) {
  // expected-error @+1 {{bound 1 must grow with the operands}}
  %0 = kernel.fits %n bits = 32, bounds = #kernel.sizes<v0, 9 - v0> : index -> i1
  return
}

// -----

func.func @no_such_operand(%n: index) {
  // expected-error @+1 {{bound 0 must grow with the operands}}
  %0 = kernel.fits %n bits = 32, bounds = #kernel.sizes<v1> : index -> i1
  return
}
