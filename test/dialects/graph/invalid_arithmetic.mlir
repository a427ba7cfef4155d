// Elementwise ops, reductions and matmul that are provably wrong.
// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @mixed_dtypes(%a: tensor<4xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{graph.add: dtypes differ: float32 and int32}}
  %r = graph.add %a, %b : tensor<4xf32>, tensor<4xi32> -> tensor<4xf32>
  return
}

// -----

func.func @needs_floats(%a: tensor<2xi32>) {
  // expected-error @+1 {{takes floats, not int32}}
  %r = graph.exp %a : tensor<2xi32> -> tensor<2xi32>
  return
}

// -----

func.func @needs_numbers(%a: tensor<4xi1>, %b: tensor<4xi1>) {
  // expected-error @+1 {{takes integers or floats, not bool}}
  %r = graph.subtract %a, %b : tensor<4xi1>, tensor<4xi1> -> tensor<4xi1>
  return
}

// -----

func.func @needs_bits(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{takes integers or bool, not float32}}
  %r = graph.bitwise_and %a, %b : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @needs_integers(%a: tensor<4xi1>, %b: tensor<4xi1>) {
  // expected-error @+1 {{takes integers, not bool}}
  %r = graph.bitwise_left_shift %a, %b : tensor<4xi1>, tensor<4xi1> -> tensor<4xi1>
  return
}

// -----

func.func @condition(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>) {
  // expected-error @+1 {{the condition must be bool, not float32}}
  %r = graph.where %a, %b, %c : tensor<4xf32>, tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @static_sizes(%a: tensor<2x3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{sizes 3 and 4 do not broadcast on axis 1 (given float32[2, 3], float32[4])}}
  %r = graph.add %a, %b : tensor<2x3xf32>, tensor<4xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @two_names(%a: tensor<?xf32, #graph.sizes<n>>, %b: tensor<?xf32, #graph.sizes<m>>) {
  // expected-error @+1 {{sizes n and m do not broadcast on axis 0: a symbol matches only itself and 1}}
  %r = graph.add %a, %b : tensor<?xf32, #graph.sizes<n>>, tensor<?xf32, #graph.sizes<m>> -> tensor<?xf32, #graph.sizes<n>>
  return
}

// -----

func.func @name_and_number(%a: tensor<4xf32>, %b: tensor<?xf32, #graph.sizes<n>>) {
  // expected-error @+1 {{sizes 4 and n do not broadcast}}
  %r = graph.add %a, %b : tensor<4xf32>, tensor<?xf32, #graph.sizes<n>> -> tensor<4xf32>
  return
}

// -----

func.func @expressions_that_differ(%a: tensor<?xf32, #graph.sizes<n>>, %b: tensor<?xf32, #graph.sizes<n + 1>>) {
  // expected-error @+1 {{sizes n and n + 1 do not broadcast}}
  %r = graph.add %a, %b : tensor<?xf32, #graph.sizes<n>>, tensor<?xf32, #graph.sizes<n + 1>> -> tensor<?xf32, #graph.sizes<n>>
  return
}

// -----

func.func @axis_out_of_range(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{axis 2 is out of range for rank 2}}
  %r = graph.sum %a axes = [2] : tensor<2x3xf32> -> tensor<f32>
  return
}

// -----

func.func @negative_axis(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{axis -1 is out of range for rank 2}}
  %r = graph.cumulative_sum %a axis = -1 : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @unsorted_axes(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{'axes' must be sorted and distinct}}
  %r = graph.sum %a axes = [1, 0] : tensor<2x3xf32> -> tensor<f32>
  return
}

// -----

func.func @sum_of_bool(%a: tensor<4xi1>) {
  // expected-error @+1 {{takes integers or floats, not bool}}
  %r = graph.sum %a axes = [0] : tensor<4xi1> -> tensor<i1>
  return
}

// -----

func.func @max_of_nothing(%a: tensor<0xf32>) {
  // expected-error @+1 {{axis 0 is empty, so there is no answer}}
  %r = graph.max %a axes = [0] : tensor<0xf32> -> tensor<f32>
  return
}

// -----

func.func @argmin_of_nothing(%a: tensor<0xi1>) {
  // expected-error @+1 {{axis 0 is empty}}
  %r = graph.argmin %a axes = [0] : tensor<0xi1> -> tensor<i64>
  return
}

// -----

func.func @matmul_of_a_vector(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{both operands need at least two axes}}
  %r = graph.matmul %a, %b : tensor<2x3xf32>, tensor<3xf32> -> tensor<2xf32>
  return
}

// -----

func.func @inner_sizes(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{inner sizes differ: lhs has 3 columns, rhs has 2 rows}}
  %r = graph.matmul %a, %b : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @batch_sizes(%a: tensor<2x1x1xf32>, %b: tensor<3x1x1xf32>) {
  // expected-error @+1 {{sizes 2 and 3 do not broadcast on axis 0}}
  %r = graph.matmul %a, %b : tensor<2x1x1xf32>, tensor<3x1x1xf32> -> tensor<?x1x1xf32>
  return
}
