// RUN: toy-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{dialect toy has no type 'nothing'}}
func.func private @f(!toy.nothing)

// -----

// expected-error @+1 {{dialect toy has no attribute 'num'}}
toy.op extra = #toy.num<1>

// -----

// expected-error @+1 {{toy.num: width -1 is not positive}}
func.func private @f(!toy.num<-1>)

// -----

// expected-error @+1 {{rank 17 is above the limit of 16}}
func.func private @f(!toy.grid<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>)

// -----

// expected-error @+1 {{expected '>'}}
toy.op extra = #toy.tags<#toy.tags : i32>

// -----

// expected-error @+1 {{write its attributes as {...}, not as <{...}>}}
"toy.op"() <{n = 1}> : () -> ()

// -----

%a:2 = toy.op : i32, !toy.num<8>
// expected-error @+1 {{toy.add: types differ: i32 and !toy.num<8>}}
%b = toy.add %a#0, %a#1 : i32, !toy.num<8> -> i32

// -----

toy.scope body {
  // expected-error @+1 {{must be the last operation in the parent block}}
  toy.yield {}
  toy.yield
}

// -----

toy.scope body {
  // expected-error @+1 {{block with no terminator}}
  toy.op fast
}

// -----

%a = toy.op : i32
// expected-note @+1 {{required by region isolation constraints}}
"toy.routine"() ({
  // expected-error @+1 {{using value defined outside the region}}
  toy.op %a : i32
}) {sym_name = "f"} : () -> ()

// -----

// expected-note @+1 {{see existing symbol definition here}}
toy.routine @f {}
// expected-error @+1 {{redefinition of symbol named 'f'}}
toy.routine @f {}

// -----

// expected-error @+1 {{toy.run: @f is no routine}}
toy.run callee = @f
