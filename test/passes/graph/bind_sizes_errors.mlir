// RUN: ferrule-opt %s --split-input-file --graph-bind-sizes --verify-diagnostics

func.func @foreign_op(%x: tensor<4xf32>) {
  // expected-error @+1 {{arith.addf: a function on tensors may hold only graph ops}}
  %0 = arith.addf %x, %x : tensor<4xf32>
  return
}

// -----

// expected-error @+1 {{argument 1: i32 is not a ranked tensor}}
func.func @scalar_argument(%x: tensor<4xf32>, %n: i32) {
  return
}

// -----

// expected-error @+1 {{argument 0: graph.name must be a string}}
func.func @numeric_name(%x: tensor<4xf32> {graph.name = 1}) {
  return
}

// -----

// expected-error @+1 {{a function on tensors must have exactly one block}}
func.func @two_blocks(%x: tensor<4xf32>) {
  cf.br ^next
^next:
  return
}

// -----

// expected-error @+1 {{argument 0: symbol 'n' must be the whole size of some argument's axis}}
func.func @symbol_only_in_an_expression(%x: tensor<?xf32, #graph.sizes<2 * n>>) {
  return
}

// -----

func.func @undefined_in_a_type() {
  // expected-error @+1 {{no argument's size and no earlier op defines symbol 'n'}}
  %0 = graph.iota : tensor<?xi64, #graph.sizes<n>>
  return
}

// -----

func.func @used_before_its_definition(%s: tensor<i32>) {
  // expected-error @+1 {{no argument's size and no earlier op defines symbol 'k'}}
  %0 = graph.size value = k : tensor<i64>
  graph.bind_size %s symbol = "k" : tensor<i32>
  return
}

// -----

func.func @defined_twice(%x: tensor<?xf32, #graph.sizes<n>>, %s: tensor<i32>) {
  // expected-error @+1 {{symbol 'n' is defined twice}}
  graph.bind_size %s symbol = "n" : tensor<i32>
  return
}

// -----

func.func @wrong_once_sizes_are_known(%x: tensor<4xf32>, %y: tensor<5xf32>) {
  %0 = graph.exp %x : tensor<4xf32> -> tensor<?xf32>
  // expected-error @+1 {{sizes 4 and 5 do not broadcast}}
  %1 = graph.add %0, %y : tensor<?xf32>, tensor<5xf32> -> tensor<?xf32>
  return
}

// -----

func.func @one_use_of_a_weight() {
  %0 = graph.weight name = "w" : tensor<4xf32>
  return
}
func.func @another_use() {
  // expected-error @+1 {{weight 'w' is tensor<5xf32> here, but tensor<4xf32> elsewhere}}
  %0 = graph.weight name = "w" : tensor<5xf32>
  return
}

// -----

func.func @alias_out_of_range(%x: tensor<4xf32>) -> (tensor<4xf32> {graph.alias = 1}) {
  // expected-error @+1 {{graph.alias of result 0 must be the number of an argument, not 1}}
  return %x : tensor<4xf32>
}

// -----

func.func @aliased_twice(%x: tensor<f32>)
    -> (tensor<f32> {graph.alias = 0}, tensor<f32> {graph.alias = 0}) {
  // expected-error @+1 {{two results alias argument 0}}
  return %x, %x : tensor<f32>, tensor<f32>
}

// -----

func.func @alias_dtype(%x: tensor<4xf32>, %y: tensor<4xi8>) -> (tensor<4xi8> {graph.alias = 0}) {
  // expected-error @+1 {{result 0 aliases argument 0: cannot write int8[4] to float32[4]}}
  return %y : tensor<4xi8>
}

// -----

!gpu = tensor<f32, #graph.sizes<on gpu:0>>
func.func @alias_device(%x: tensor<f32>, %y: !gpu) -> (!gpu {graph.alias = 0}) {
  // expected-error @+1 {{cannot write a value on gpu:0 to a buffer on cpu}}
  return %y : !gpu
}

// -----

func.func @alias_size(%x: tensor<4xf32>, %y: tensor<5xf32>) -> (tensor<5xf32> {graph.alias = 0}) {
  // expected-error @+1 {{axis 0 has size 5 in the new value, but 4 in the buffer}}
  return %y : tensor<5xf32>
}
