// RUN: toy-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{toy.neg: needs 1 operand, but has 0}}
%a = toy.neg : i32

// -----

// expected-error @+1 {{toy.store: needs at least 1 operand, but has 0}}
toy.store {}

// -----

%a = toy.op : i32
// expected-error @+1 {{toy.store: needs at most 2 operands, but has 3}}
toy.store %a, %a, %a : i32, i32, i32

// -----

// expected-error @+1 {{toy.new: needs 1 result, but has 2}}
%a:2 = toy.new : i32, i32

// -----

// expected-error @+1 {{toy.scope: needs 1 region, but has 0}}
"toy.scope"() : () -> ()

// -----

// expected-error @+1 {{toy.scope: region 'body' has no block}}
"toy.scope"() ({}) : () -> ()

// -----

// expected-error @+1 {{toy.any: region 'first' has more than one block}}
toy.any first {
  cf.br ^next
^next:
  toy.yield
}

// -----

func.func @successor() {
  // expected-error @+1 {{toy.yield: needs 0 successors, but has 1}}
  "toy.yield"()[^next] : () -> ()
^next:
  return
}

// -----

// expected-error @+1 {{toy.constant: needs attribute 'value', which is a 64-bit integer}}
%a = toy.constant : i32

// -----

// expected-error @+1 {{attribute 'n' must be a 64-bit integer, but is 1 : i32}}
toy.op {n = 1 : i32}

// -----

// expected-error @+1 {{attribute 'axes' must be a list of 64-bit integers, but is [1]}}
toy.op {axes = [1]}

// -----

// expected-error @+1 {{attribute 'on' must be true or false, but is 1 : i64}}
toy.op on = 1

// -----

// expected-error @+1 {{attribute 'fast' must be a flag without a value, but is false}}
toy.op {fast = false}

// -----

// expected-error @+1 {{attribute 'text' must be a string, but is "a\00b"}}
toy.op {text = "a\00b"}

// -----

// expected-error @+1 {{attribute 'mode' must be a keyword, but is @a}}
toy.op {mode = @a}

// -----

// expected-error @+1 {{attribute 'to' must be a symbol, but is "a"}}
toy.op to = "a"

// -----

// expected-error @+1 {{attribute 'of' must be a type, but is []}}
toy.op of = []

// -----

// expected-error @+1 {{attribute 'list' must be an array, but is f32}}
toy.op list = f32
