// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

kernel.func @without_a_value(%n: index, %x: f32) {
  // expected-error @+1 {{softmax takes a score and a value of one type}}
  %0 = kernel.reduce softmax (%j < %n) -> f32 {
    kernel.yield %x : f32
  }
}

// -----

kernel.func @a_sum_has_no_scores(%n: index, %x: f32) {
  // expected-error @+1 {{add takes one value}}
  %0 = kernel.reduce add (%j < %n) -> f32 {
    kernel.yield %x, %x : f32, f32
  }
}
