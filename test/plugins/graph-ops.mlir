// RUN: ferrule-opt --load-plugin=%plugins/ops.so %s --split-input-file --verify-diagnostics \
// RUN:   --graph-simplify | FileCheck %s

// CHECK-LABEL: @elementwise_stays_and_broadcasts
// CHECK: graph.softsign %arg0 : tensor<3xf32> -> tensor<3xf32>
// CHECK: graph.multiply_add {{.*}} -> tensor<2x3xf32>
func.func @elementwise_stays_and_broadcasts(%x: tensor<3xf32>, %y: tensor<2x1xf32>) -> tensor<?x?xf32> {
  %s = graph.softsign %x : tensor<3xf32> -> tensor<3xf32>
  %r = graph.multiply_add %s, %y, %y : tensor<3xf32>, tensor<2x1xf32>, tensor<2x1xf32> -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: @integers_fold
// CHECK-NEXT: graph.constant dense<[6, 12]>
// CHECK-NEXT: return
func.func @integers_fold() -> tensor<2xi32> {
  %c = graph.constant dense<[2, 3]> : tensor<2xi32>
  %r = graph.multiply_add %c, %c, %c : tensor<2xi32>, tensor<2xi32>, tensor<2xi32> -> tensor<2xi32>
  return %r : tensor<2xi32>
}

// -----

// CHECK-LABEL: @composites_are_lowered_with_bound_sizes
// CHECK-NOT: graph.by_name
// CHECK-NOT: graph.unit_rows
// CHECK: graph.reshape {{.*}} -> tensor<?x1xf32, #graph.sizes<_{{.*}}, 1>>
// CHECK: graph.divide
func.func @composites_are_lowered_with_bound_sizes(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = graph.by_name %x op = unit_rows : tensor<?x?xf32> -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: @the_lowering_keeps_its_checks
// CHECK: graph.check
// CHECK: graph.add
func.func @the_lowering_keeps_its_checks(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = graph.by_name %x, %y op = add : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

func.func @wrong_dtype(%x: tensor<3xi32>) {
  // expected-error @+1 {{graph.softsign: takes floats, not int32}}
  %r = graph.softsign %x : tensor<3xi32> -> tensor<3xi32>
  return
}

// -----

func.func @the_lowering_refuses(%x: tensor<f32>) {
  // expected-error @+1 {{graph.unit_rows: a scalar has no rows}}
  %r = graph.unit_rows %x : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @the_lowering_gives_the_type(%x: tensor<3xf32>) {
  // expected-error @+1 {{axis 0 of the result has size 3, but is declared as 4}}
  %r = graph.unit_rows %x epsilon = 0.5 : tensor<3xf32> -> tensor<4xf32>
  return
}

// -----

func.func @an_op_of_the_lowering_refuses(%x: tensor<3xf32>, %y: tensor<4xf32>) {
  // expected-error @+1 {{graph.by_name: graph.add: }}
  %r = graph.by_name %x, %y op = add : tensor<3xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @the_lowering_names_no_op(%x: tensor<3xf32>) {
  // expected-error @+1 {{graph.nothing: there is no such op}}
  %r = graph.by_name %x op = nothing : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @the_lowering_lacks_an_attribute(%x: tensor<3xf32>) {
  // expected-error @+1 {{graph.sum: needs attribute 'axes'}}
  %r = graph.by_name %x op = sum : tensor<3xf32> -> tensor<f32>
  return
}

// -----

func.func @the_lowering_never_ends(%x: tensor<3xf32>) {
  // expected-error @+1 {{lowerings nest more than 16 deep}}
  %r = graph.by_name %x op = by_name : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @an_element_is_missing(%x: tensor<3xi32>) {
  // expected-error @+1 {{its `element` must give i32, but gives nothing}}
  %r = graph.forgets_integers %x : tensor<3xi32> -> tensor<3xi32>
  return
}

// -----

func.func @an_element_has_another_type(%x: tensor<3xi1>) {
  // expected-error @+1 {{its `element` must give i1, but gives index}}
  %r = graph.forgets_integers %x : tensor<3xi1> -> tensor<3xi1>
  return
}

// -----

// CHECK-LABEL: @a_kernel_is_added_once
// CHECK: graph.custom {{.*}} callee = @[[CALLEE:reverse[.0-9a-f]+]]
// CHECK: graph.custom {{.*}} callee = @[[CALLEE]]
// CHECK: func.func private @[[CALLEE]]
// CHECK-NOT: func.func
func.func @a_kernel_is_added_once(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = graph.by_hand %x : tensor<?xf32> -> tensor<?xf32>
  %r = graph.by_hand %y : tensor<?xf32> -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

func.func @the_kernel_takes_another_dtype(%x: tensor<3xf64>) {
  // expected-error @+1 {{float64}}
  %r = graph.by_hand %x : tensor<3xf64> -> tensor<3xf64>
  return
}

// -----

func.func @the_kernel_does_not_parse(%x: tensor<3xf32>) {
  // expected-error @+1 {{graph.custom: <custom>:1:}}
  %r = graph.by_hand %x text = "nonsense" : tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @the_kernel_has_no_function(%x: tensor<3xf32>) {
  // expected-error @+1 {{its module must have one public function}}
  %r = graph.by_hand %x text = "module {}" : tensor<3xf32> -> tensor<3xf32>
  return
}
