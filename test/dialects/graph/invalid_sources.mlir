// Constants, weights, symbols and checks that are wrong.
// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @parses_only_dense() {
  // expected-error @+1 {{expected a dense attribute}}
  %r = graph.constant 1.0 : f32 -> tensor<f32>
  return
}

// -----

func.func @verifies_only_dense() {
  // expected-error @+1 {{'value' must be a dense attribute}}
  %r = "graph.constant"() {value = 1.0} : () -> tensor<f32>
  return
}

// -----

func.func @canonical_element_type() {
  // expected-error @+1 {{'value' must have type tensor<i32>, not tensor<si32>}}
  %r = graph.constant dense<1> : tensor<si32>
  return
}

// -----

func.func @vector_value() {
  // expected-error @+1 {{vector<2xi32> is not a ranked tensor}}
  %r = graph.constant dense<1> : vector<2xi32> -> tensor<2xi32>
  return
}

// -----

func.func @dynamic_constant() {
  // expected-error @+1 {{the result must have static sizes}}
  %r = graph.constant dense<1> : tensor<2xi32> -> tensor<?xi32>
  return
}

// -----

func.func @dynamic_weight() {
  // expected-error @+1 {{a weight has static sizes, unlike float32[n]}}
  %r = graph.weight name = "w" : tensor<?xf32, #graph.sizes<n>>
  return
}

// -----

func.func @nameless_weight() {
  // expected-error @+1 {{'name' must not be empty}}
  %r = graph.weight name = "" : tensor<4xf32>
  return
}

// -----

func.func @float_iota() {
  // expected-error @+1 {{the result must be int64 of rank 1, not float32[4]}}
  %r = graph.iota : tensor<4xf32>
  return
}

// -----

func.func @iota_of_unknown_length() {
  // expected-error @+1 {{the result type must give the size of axis 0}}
  %r = graph.iota : tensor<?xi64>
  return
}

// -----

func.func @nonzero_of_a_scalar(%a: tensor<f32>) {
  // expected-error @+1 {{the operand needs at least one axis}}
  %r = graph.nonzero %a symbol = "k" : tensor<f32> -> tensor<?x0xi64>
  return
}

// -----

func.func @nonzero_of_another_size(%a: tensor<4xf32>) {
  // expected-error @+1 {{axis 0 of the result must have size k}}
  %r = graph.nonzero %a symbol = "k" : tensor<4xf32> -> tensor<3x1xi64>
  return
}

// -----

func.func @size_from_a_vector(%a: tensor<2xi32>) {
  // expected-error @+1 {{the operand must have rank 0}}
  graph.bind_size %a symbol = "k" : tensor<2xi32>
  return
}

// -----

func.func @size_from_a_float(%a: tensor<f32>) {
  // expected-error @+1 {{takes integers, not float32}}
  graph.bind_size %a symbol = "k" : tensor<f32>
  return
}

// -----

func.func @predicate() {
  // expected-error @+1 {{the predicate must be eq or le}}
  graph.check 1 lt 2, message = ""
  return
}

// -----

func.func @error_kind() {
  // expected-error @+1 {{'error' must be shape or index}}
  graph.check 1 le 2, message = "", error = dtype
  return
}

// -----

func.func @stray_brace() {
  // expected-error @+1 {{in the message, '{' must begin}}
  graph.check 1 le 2, message = "{2}"
  return
}

// -----

func.func @always_fails(%a: tensor<?xf32, #graph.sizes<n>>) {
  // expected-error @+1 {{graph.check: n + 1 is above n}}
  graph.check n + 1 le n, message = "{0} is above {1}"
  return
}
