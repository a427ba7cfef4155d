// Types that graph ops refuse, and results that are declared wrongly.
// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @not_a_tensor(%a: f32) {
  // expected-error @+1 {{graph.negative: f32 is not a ranked tensor}}
  %r = graph.negative %a : f32 -> f32
  return
}

// -----

func.func @unranked(%a: tensor<*xf32>) {
  // expected-error @+1 {{is not a ranked tensor}}
  %r = graph.negative %a : tensor<*xf32> -> tensor<*xf32>
  return
}

// -----

func.func @too_many_axes(%a: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error @+1 {{has more than 16 axes}}
  %r = graph.negative %a : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32> -> tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
  return
}

// -----

func.func @no_dtype(%a: tensor<4xi4>) {
  // expected-error @+1 {{has an element type that is no dtype}}
  %r = graph.negative %a : tensor<4xi4> -> tensor<4xi4>
  return
}

// -----

func.func @foreign_encoding(%a: tensor<4xf32, "other">) {
  // expected-error @+1 {{must be #graph.sizes}}
  %r = graph.negative %a : tensor<4xf32, "other"> -> tensor<4xf32, "other">
  return
}

// -----

func.func @encoding_of_another_rank(%a: tensor<4xf32, #graph.sizes<4, 1>>) {
  // expected-error @+1 {{must be #graph.sizes}}
  %r = graph.negative %a : tensor<4xf32, #graph.sizes<4, 1>> -> tensor<4xf32, #graph.sizes<4, 1>>
  return
}

// -----

func.func @symbol_for_a_static_size(%a: tensor<4xf32, #graph.sizes<n>>) {
  // expected-error @+1 {{must be #graph.sizes}}
  %r = graph.negative %a : tensor<4xf32, #graph.sizes<n>> -> tensor<4xf32, #graph.sizes<n>>
  return
}

// -----

func.func @too_many_elements(%a: tensor<4294967296x4294967296xf32>) {
  // expected-error @+1 {{multiply to more than 2^56}}
  %r = graph.negative %a : tensor<4294967296x4294967296xf32> -> tensor<4294967296x4294967296xf32>
  return
}

// -----

// expected-error @+1 {{-1 is not the index of a GPU}}
func.func private @negative_gpu(tensor<f32, #graph.sizes<on gpu:-1>>)

// -----

// expected-error @+1 {{a list has at most 16 sizes}}
func.func private @long_list(tensor<f32, #graph.sizes<1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1>>)

// -----

func.func @mixed_devices(%a: tensor<4xf32>, %b: tensor<4xf32, #graph.sizes<4 on gpu:0>>) {
  // expected-error @+1 {{operands are on different devices: cpu and gpu:0}}
  %r = graph.add %a, %b : tensor<4xf32>, tensor<4xf32, #graph.sizes<4 on gpu:0>> -> tensor<4xf32>
  return
}

// -----

func.func @result_device(%a: tensor<4xf32, #graph.sizes<4 on gpu:0>>) {
  // expected-error @+1 {{the result is on gpu:0, but is declared on cpu}}
  %r = graph.negative %a : tensor<4xf32, #graph.sizes<4 on gpu:0>> -> tensor<4xf32>
  return
}

// -----

func.func @result_dtype(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{the result is bool[4], but is declared as float32[4]}}
  %r = graph.less %a, %b : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @result_rank(%a: tensor<4xf32>) {
  // expected-error @+1 {{the result is float32[4], but is declared as float32[2, 3]}}
  %r = graph.negative %a : tensor<4xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @result_size(%a: tensor<4xf32>) {
  // expected-error @+1 {{axis 0 of the result has size 4, but is declared as 5}}
  %r = graph.negative %a : tensor<4xf32> -> tensor<5xf32>
  return
}

// -----

func.func @result_too_large(%a: tensor<4294967296x1xf32>, %b: tensor<4294967296xf32>) {
  // expected-error @+1 {{multiply to more than 2^56}}
  %r = graph.add %a, %b : tensor<4294967296x1xf32>, tensor<4294967296xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @result_overflows(%a: tensor<?xf32, #graph.sizes<4611686018427387904 * n>>, %b: tensor<?xf32, #graph.sizes<4611686018427387904 * n>>) {
  // expected-error @+1 {{a size of the result is too large or too complex}}
  %r = graph.concat %a, %b axis = 0 : tensor<?xf32, #graph.sizes<4611686018427387904 * n>>, tensor<?xf32, #graph.sizes<4611686018427387904 * n>> -> tensor<?xf32>
  return
}
