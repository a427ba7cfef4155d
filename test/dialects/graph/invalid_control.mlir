// RUN: ferrule-opt %s --split-input-file --verify-diagnostics

func.func @no_sequence(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{'in_axes' needs 1 to 2 entries, but has 0}}
  %r = graph.scan %a, %s in_axes = [], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @sliced_axis(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{axis 2 of 'in_axes' is out of range for rank 2}}
  %r = graph.scan %a, %s in_axes = [2], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @stacked_axis(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{axis -1 of 'out_axes' is out of range for rank 2}}
  %r:2 = graph.scan %a, %s in_axes = [0], out_axes = [-1] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>, tensor<9x4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %h, %x : tensor<4xf32>, tensor<4xf32>
  }
  return
}

// -----

func.func @stacked_rank(%a: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{result 0 has more than 16 axes}}
  %r = graph.scan %s in_axes = [0], out_axes = [0] : tensor<9x4xf32> -> tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
      body(%x: tensor<4xf32>) {
    graph.yield %a : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
  }
  return
}

// -----

func.func @lengths(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{the first sequence has length 4, but sequence 1 has length 9}}
  graph.scan %a, %s in_axes = [0, 0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32>
      body(%h: tensor<f32>, %x: tensor<4xf32>) {
    graph.yield
  }
  return
}

// -----

func.func @result_count(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{needs 2 results, but has 1}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [0] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @argument_count(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{region 0 must take 2 values and yield 1, not take 1 and yield 1}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @argument_type(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{f32 is not a ranked tensor}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: f32) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @argument_size(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{axis 0 of argument 1 has size 4 as it is given, but 9 as it is declared}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<9xf32>) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @terminator(%a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{region 0 must be one block that ends with graph.yield}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    llvm.unreachable
  }
  return
}

// -----

func.func @carry_dtype(%a: tensor<4xf32>, %s: tensor<9x4xf32>, %b: tensor<4xi32>) {
  // expected-error @+1 {{carry 0 is float32[4] before a step, but int32[4] after it}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %b : tensor<4xi32>
  }
  return
}

// -----

func.func @carry_size(%a: tensor<4xf32>, %s: tensor<9x4xf32>, %b: tensor<5xf32>) {
  // expected-error @+1 {{axis 0 of carry 0 has size 4 before a step, but 5 after it}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %b : tensor<5xf32>
  }
  return
}

// -----

func.func @carry_device(%a: tensor<4xf32>, %s: tensor<9x4xf32>, %b: tensor<4xf32, #graph.sizes<4 on gpu:0>>) {
  // expected-error @+1 {{carry 0 is on cpu before a step, but on gpu:0 after it}}
  %r = graph.scan %a, %s in_axes = [0], out_axes = [] : tensor<4xf32>, tensor<9x4xf32> -> tensor<4xf32>
      body(%h: tensor<4xf32>, %x: tensor<4xf32>) {
    graph.yield %b : tensor<4xf32, #graph.sizes<4 on gpu:0>>
  }
  return
}

// -----

func.func @condition(%a: tensor<4xf32>) {
  // expected-error @+1 {{the predicate must be a bool of rank 0, not float32[4]}}
  %r = graph.while %a : tensor<4xf32> -> tensor<4xf32> condition(%h: tensor<4xf32>) {
    graph.yield %h : tensor<4xf32>
  } body(%h: tensor<4xf32>) {
    graph.yield %h : tensor<4xf32>
  }
  return
}

// -----

func.func @predicate(%p: tensor<i32>, %a: tensor<4xf32>) {
  // expected-error @+1 {{the predicate must be a bool of rank 0, not int32[]}}
  %r = graph.cond %p : tensor<i32> -> tensor<4xf32> then {
    graph.yield %a : tensor<4xf32>
  } otherwise {
    graph.yield %a : tensor<4xf32>
  }
  return
}

// -----

func.func @branches(%p: tensor<i1>, %a: tensor<4xf32>, %s: tensor<9x4xf32>) {
  // expected-error @+1 {{result 0 is float32[4] in one branch, but float32[9, 4] in the other}}
  %r = graph.cond %p : tensor<i1> -> tensor<4xf32> then {
    graph.yield %a : tensor<4xf32>
  } otherwise {
    graph.yield %s : tensor<9x4xf32>
  }
  return
}

// -----

func.func @declared_result(%p: tensor<i1>, %a: tensor<4xf32>) {
  // expected-error @+1 {{axis 0 of result 0 has size 4 in a branch, but 5 as it is declared}}
  %r = graph.cond %p : tensor<i1> -> tensor<5xf32> then {
    graph.yield %a : tensor<4xf32>
  } otherwise {
    graph.yield %a : tensor<4xf32>
  }
  return
}

// -----

func.func @stray_yield() {
  // expected-error @+1 {{must end a region of graph.scan, while or cond}}
  graph.yield
}
