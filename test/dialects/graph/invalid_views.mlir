// Views and indexing that are provably wrong.
// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @element_count(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{the input has 6 elements, the result 4}}
  %r = graph.reshape %a : tensor<2x3xf32> -> tensor<4xf32>
  return
}

// -----

func.func @does_not_divide(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{6 elements do not divide by the given sizes}}
  %r = graph.reshape %a : tensor<2x3xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @two_open_sizes(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{the result type must give the size of axis 1}}
  %r = graph.reshape %a : tensor<2x3xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @open_beside_zero(%a: tensor<0xf32>) {
  // expected-error @+1 {{no size can be inferred beside a size of 0}}
  %r = graph.reshape %a : tensor<0xf32> -> tensor<?x0xf32>
  return
}

// -----

func.func @count_overflows(%a: tensor<?x4xf32, #graph.sizes<4611686018427387904 * n, 4>>) {
  // expected-error @+1 {{a size is too large or too complex}}
  %r = graph.reshape %a : tensor<?x4xf32, #graph.sizes<4611686018427387904 * n, 4>> -> tensor<?xf32, #graph.sizes<n>>
  return
}

// -----

func.func @negative_size(%a: tensor<f32>) {
  // expected-error @+1 {{axis 0 of the result has the negative size -n - 1}}
  %r = graph.broadcast %a : tensor<f32> -> tensor<?xf32, #graph.sizes<-n - 1>>
  return
}

// -----

func.func @lower_rank(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{rank 2 does not broadcast to rank 1}}
  %r = graph.broadcast %a : tensor<2x3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @shrinks(%a: tensor<4xf32>) {
  // expected-error @+1 {{sizes 4 and 1 do not broadcast}}
  %r = graph.broadcast %a : tensor<4xf32> -> tensor<1xf32>
  return
}

// -----

func.func @repeated_axis(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{the permutation must list each of the 2 axes once}}
  %r = graph.transpose %a permutation = [0, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @past_the_end(%a: tensor<4xf32>) {
  // expected-error @+1 {{the slice of axis 0 ends at 6, past its size 4}}
  %r = graph.slice %a starts = [1], steps = [2] : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @before_the_start(%a: tensor<4xf32>) {
  // expected-error @+1 {{the slice of axis 0 reaches position -1}}
  %r = graph.slice %a starts = [1], steps = [-1] : tensor<4xf32> -> tensor<3xf32>
  return
}

// -----

func.func @zero_step(%a: tensor<4xf32>) {
  // expected-error @+1 {{step 0 is zero or beyond 2^56}}
  %r = graph.slice %a starts = [0], steps = [0] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @slice_rank(%a: tensor<4xf32>) {
  // expected-error @+1 {{a slice of rank 1 cannot have rank 2}}
  %r = graph.slice %a starts = [0], steps = [1] : tensor<4xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @too_few_starts(%a: tensor<4xf32>) {
  // expected-error @+1 {{'starts' has 0 sizes but needs 1}}
  %r = graph.slice %a starts = [], steps = [1] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @too_many_steps(%a: tensor<4xf32>) {
  // expected-error @+1 {{'steps' has 2 entries but needs 1}}
  %r = graph.slice %a starts = [0], steps = [1, 1] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @unknown_start(%a: tensor<4xf32>) {
  // expected-error @+1 {{'starts' has a size that is unknown or too large}}
  %r = graph.slice %a starts = [?], steps = [1] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @starts_of_another_kind(%a: tensor<4xf32>) {
  // expected-error @+1 {{'starts' must be a list of sizes}}
  %r = "graph.slice"(%a) {starts = 0, steps = array<i64: 1>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @update_overruns(%a: tensor<?xf32, #graph.sizes<n>>, %b: tensor<4xf32>) {
  // expected-error @+1 {{ends at n + 4, past its size n}}
  %r = graph.update_slice %a, %b starts = [n], steps = [1] : tensor<?xf32, #graph.sizes<n>>, tensor<4xf32> -> tensor<?xf32, #graph.sizes<n>>
  return
}

// -----

func.func @concat_of_nothing() {
  // expected-error @+1 {{needs at least one operand}}
  %r = graph.concat axis = 0 : tensor<4xf32>
  return
}

// -----

func.func @concat_ranks(%a: tensor<4xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{operand 1 has rank 2, but the first has rank 1}}
  %r = graph.concat %a, %b axis = 0 : tensor<4xf32>, tensor<2x3xf32> -> tensor<4xf32>
  return
}

// -----

func.func @concat_sizes(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{sizes 3 and 4 differ on axis 1, which is not joined}}
  %r = graph.concat %a, %b axis = 0 : tensor<2x3xf32>, tensor<2x4xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @fill_rank(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{the fill value must have rank 0}}
  %r = graph.pad %a, %b low = [0], high = [0] : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @negative_padding(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{axis 0 has the negative padding -1}}
  %r = graph.pad %a, %b low = [0], high = [-1] : tensor<4xf32>, tensor<f32> -> tensor<3xf32>
  return
}

// -----

func.func @split_total(%a: tensor<4xf32>) {
  // expected-error @+1 {{the parts add up to 3, but axis 0 has size 4}}
  %r:2 = graph.split %a axis = 0 : tensor<4xf32> -> tensor<1xf32>, tensor<2xf32>
  return
}

// -----

func.func @split_leaves_less_than_nothing(%a: tensor<4xf32>) {
  // expected-error @+1 {{the parts add up to 5, but axis 0 has size 4}}
  %r:2 = graph.split %a axis = 0 : tensor<4xf32> -> tensor<5xf32>, tensor<?xf32>
  return
}

// -----

func.func @split_two_open(%a: tensor<4xf32>) {
  // expected-error @+1 {{the size of only one part can be inferred}}
  %r:2 = graph.split %a axis = 0 : tensor<4xf32> -> tensor<?xf32>, tensor<?xf32>
  return
}

// -----

func.func @split_negative(%a: tensor<?xf32, #graph.sizes<n>>) {
  // expected-error @+1 {{part 0 has the negative size}}
  %r:2 = graph.split %a axis = 0 : tensor<?xf32, #graph.sizes<n>> -> tensor<?xf32, #graph.sizes<-n - 1>>, tensor<?xf32>
  return
}

// -----

func.func @too_many_indices(%a: tensor<4xf32>, %b: tensor<2xi32>, %c: tensor<2xi32>) {
  // expected-error @+1 {{needs 1 to 1 index tensors from axis 0, not 2}}
  %r = graph.gather %a, %b, %c axis = 0 : tensor<4xf32>, tensor<2xi32>, tensor<2xi32> -> tensor<2xf32>
  return
}

// -----

func.func @float_indices(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{indices must be integers, not float32}}
  %r = graph.gather %a, %b axis = 0 : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @selection_rank(%a: tensor<2x3xf32>, %b: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi32>) {
  // expected-error @+1 {{the selection has more than 16 axes}}
  %r = graph.gather %a, %b axis = 0 : tensor<2x3xf32>, tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xi32> -> tensor<4xf32>
  return
}

// -----

func.func @scatter_mode(%a: tensor<4xf32>, %b: tensor<f32>, %c: tensor<2xi32>) {
  // expected-error @+1 {{'mode' must be set or add}}
  %r = graph.scatter %a, %b, %c axis = 0, mode = mul : tensor<4xf32>, tensor<f32>, tensor<2xi32> -> tensor<4xf32>
  return
}

// -----

func.func @scatter_adds_to_bool(%a: tensor<4xi1>, %b: tensor<i1>, %c: tensor<2xi32>) {
  // expected-error @+1 {{cannot add to bool}}
  %r = graph.scatter %a, %b, %c axis = 0, mode = add : tensor<4xi1>, tensor<i1>, tensor<2xi32> -> tensor<4xi1>
  return
}

// -----

func.func @scatter_dtype(%a: tensor<4xf32>, %b: tensor<2xi32>, %c: tensor<2xi32>) {
  // expected-error @+1 {{the updates are int32, but the tensor is float32}}
  %r = graph.scatter %a, %b, %c axis = 0, mode = set : tensor<4xf32>, tensor<2xi32>, tensor<2xi32> -> tensor<4xf32>
  return
}

// -----

func.func @scatter_sizes(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<2xi32>) {
  // expected-error @+1 {{sizes 4 and 2 do not broadcast}}
  %r = graph.scatter %a, %b, %c axis = 0, mode = set : tensor<4xf32>, tensor<4xf32>, tensor<2xi32> -> tensor<4xf32>
  return
}
