// RUN: ferrule-opt %s --split-input-file --verify-diagnostics
// RUN: %python -c "print('#size = #kernel.sizes<' + '(' * 2050 + 'n' + ')' * 2050 + '>')" \
// RUN:   | not ferrule-opt 2>&1 | FileCheck %s
// CHECK: a size is nested more than {{[0-9]+}} deep

// expected-error @+1 {{sizes have no function 'pow', only floordiv, mod, min and max}}
func.func private @unknown_function() attributes {sizes = #kernel.sizes<pow(n, 2)>}

// -----

// expected-error @+1 {{expected a size: a number, a symbol or an expression}}
func.func private @missing_operand() attributes {sizes = #kernel.sizes<n +>}

// -----

// expected-error @+1 {{this size is too large or too complex}}
func.func private @overflow() attributes {sizes = #kernel.sizes<4611686018427387904 * 4 * n>}
