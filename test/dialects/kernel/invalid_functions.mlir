// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{kernel.func: region 'body' has no block}}
"kernel.func"() ({}) {sym_name = "empty"} : () -> ()

// -----

// expected-error @+1 {{parameter 1 must be a buffer, an index list or a scalar, not vector<2xi32>}}
kernel.func @vector(%n: index, %v: vector<2xi32>) {}

// -----

kernel.func @launch_in_kernel() {
  // expected-error @+1 {{kernel.launch: belongs in a host function, not in a kernel}}
  kernel.launch @launch_in_kernel()
}

// -----

func.func @absent_kernel() {
  // expected-error @+1 {{@absent is not a kernel.func with a body}}
  kernel.launch @absent()
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<2x3xf32>) {}

func.func @call_of_kernel() {
  // expected-error @+1 {{@k is not a func.func with a body}}
  kernel.call @k()
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<2x3xf32>) {}

func.func @argument_count() {
  // expected-error @+1 {{@k takes 1 arguments, but is given 0}}
  kernel.launch @k()
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<2x3xf32>) {}

func.func @argument_type(%x: !kernel.buffer<6xf32>) {
  // expected-error @+1 {{argument 0 is !kernel.buffer<6xf32>, but @k declares !kernel.buffer<2x3xf32>: the ranks differ}}
  kernel.launch @k(%x) : !kernel.buffer<6xf32>
  return
}

// -----

func.func private @h(%i: index) -> index {
  return %i : index
}

func.func @result_count(%i: index) {
  // expected-error @+1 {{@h has 1 results, not 0}}
  kernel.call @h(%i) : index
  return
}

// -----

func.func private @h(%i: index) -> index {
  return %i : index
}

func.func @result_type(%i: index) {
  // expected-error @+1 {{result 0 is f32, but @h declares index}}
  %0 = kernel.call @h(%i) : index -> f32
  return
}
