// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{'arg_attrs' must have a dictionary for each parameter}}
kernel.func @too_few_declarations(%x: f32) attributes {arg_attrs = []} {
}

// -----

kernel.func @writes_input(%x: !kernel.buffer<f32>, %f: f32) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.read_only}, {}]} {
  %view = kernel.view %x : !kernel.buffer<f32> -> !kernel.buffer<1xf32>
  %zero = arith.constant 0 : index
  // expected-error @+1 {{'x' is only an input}}
  kernel.store %f, %view[%zero] : f32, !kernel.buffer<1xf32>
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n>}]} {
}

func.func @dtype(%y: !kernel.buffer<?x?xi8>) attributes {kernel.name = "f"} {
  // expected-error @+1 {{k: 'x' must be float32, but is given int8}}
  kernel.launch @k(%y) : !kernel.buffer<?x?xi8>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n>}]} {
}

func.func @scalar_for_buffer(%y: f32) attributes {kernel.name = "f"} {
  // expected-error @+1 {{k: 'x' must be float32, but is given no buffer}}
  kernel.launch @k(%y) : f32
  return
}

// -----

kernel.func @k(%x: f32) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<>}]} {
}

func.func @buffer_for_scalar(%y: !kernel.buffer<?x?xf32>) attributes {kernel.name = "f"} {
  // expected-error @+1 {{k: argument 0 must be f32}}
  kernel.launch @k(%y) : !kernel.buffer<?x?xf32>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n>}]} {
}

func.func @rank(%y: !kernel.buffer<?xf32>) attributes {kernel.name = "f"} {
  // expected-error @+1 {{k: 'x' must have rank 2, but is given rank 1}}
  kernel.launch @k(%y) : !kernel.buffer<?xf32>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n>}]} {
}

func.func @static_sizes(%y: !kernel.buffer<2x3xf32>) attributes {kernel.name = "f"} {
  // expected-error @+1 {{axis 1 of 'x' has size 3, but axis 0 of 'x' has size 2}}
  kernel.launch @k(%y) : !kernel.buffer<2x3xf32>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n>}]} {
}

func.func @named_sizes(%y: !kernel.buffer<?x?xf32> {kernel.sizes = #kernel.sizes<a, b>}) attributes {kernel.name = "f"} {
  // expected-error @+1 {{axis 1 of 'x' has size b, but axis 0 of 'x' has size a}}
  kernel.launch @k(%y) : !kernel.buffer<?x?xf32>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n + 1>}]} {
}

func.func @expression(%y: !kernel.buffer<2x2xf32>) attributes {kernel.name = "f"} {
  // expected-error @+1 {{axis 1 of 'x' has size 2, but must have size 3}}
  kernel.launch @k(%y) : !kernel.buffer<2x2xf32>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, 2 * m>}]} {
}

func.func @unbound_symbol(%y: !kernel.buffer<?x?xf32>) attributes {kernel.name = "f"} {
  // expected-error @+1 {{the size 'm' must be the whole size of some axis}}
  kernel.launch @k(%y) : !kernel.buffer<?x?xf32>
  return
}

// -----

kernel.func @k(%x: !kernel.buffer<?x?xf32>) attributes {
    kernel.name = "k", arg_attrs = [{kernel.name = "x", kernel.sizes = #kernel.sizes<n, n>}]} {
}

func.func @read_only(%y: !kernel.buffer<?x?xf32> {kernel.name = "y", kernel.read_only}) attributes {kernel.name = "f"} {
  // expected-error @+1 {{k may write to 'x', but is given 'y', which is only an input}}
  kernel.launch @k(%y) : !kernel.buffer<?x?xf32>
  return
}
