// RUN: toy-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{has no attribute 'valeu'; it has value}}
%a = toy.constant valeu = 1 : i32

// -----

// expected-error @+1 {{has no attribute 'm'; it has n, axes, on, fast,}}
toy.op n = 1, m = 2

// -----

// expected-error @+1 {{expected the name of an attribute}}
toy.op n = 1, 2

// -----

// expected-error @+1 {{'n' occurs more than once}}
toy.op n = 1, n = 2

// -----

// expected-error @+1 {{expected '='}}
toy.op n 1

// -----

// expected-error @+1 {{expected an integer}}
toy.op n = true

// -----

// expected-error @+1 {{9223372036854775808 does not fit in 64 bits}}
toy.op n = 9223372036854775808, fast

// -----

// expected-error @+1 {{expected ',' or ']'}}
toy.op axes = [1 2]

// -----

// expected-error @+1 {{expected a string in quotes}}
toy.op text = word

// -----

// expected-error @+1 {{expected a keyword}}
toy.op mode = 1

// -----

%a = toy.op : i32
// expected-error @+1 {{expected a value, such as %x}}
toy.op %a, : i32

// -----

%a = toy.op : i32
// expected-error @+1 {{has 2 operands, but only 1 of their types}}
%b = toy.op %a, %a : i32 -> i32

// -----

%a = toy.op : i32
// expected-error @+1 {{has more operand types than operands}}
toy.op %a : i32, i32

// -----

// expected-error @+1 {{expected the region 'body'}}
toy.scope inside { toy.yield }
