// The driver, with dialects and passes that are defined in C.

// RUN: toy-opt --help | FileCheck %s --check-prefix=HELP
// HELP: Ferrule's options:
// HELP-NEXT: --load-plugin=FILE
// HELP: Ferrule's pipelines:
// HELP-NEXT: --toy-all Simplify, lower and finish.
// HELP-NEXT: first=toy-simplify,canonicalize Passes to start with.
// HELP: Ferrule's passes:
// HELP: --toy-stamp Leave the options on each function.
// HELP-NEXT: count=7 A number to leave.
// HELP: --canonicalize
// HELP: --split-input-file

// RUN: toy-opt --help-all | FileCheck %s --check-prefix=ALL --implicit-check-not=--aarch64
// ALL: Available Dialects: {{.*}} toy,
// ALL: --convert-scf-to-cf
// ALL: --toy-stamp

// RUN: toy-opt %S/rules.mlir --toy-simplify --mlir-pass-statistics -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STATISTICS
// STATISTICS: {{^ *}}1 toy-simplify: cancelled - Sums that became 0.

// RUN: toy-opt %s --toy-simplify --toy-lower --mlir-print-ir-after-all --mlir-timing \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=STEPS
// STEPS: IR Dump After toy-simplify
// STEPS: toy.add
// STEPS: IR Dump After toy-lower
// STEPS: arith.addi
// STEPS: Execution time report
// STEPS: %) toy-simplify
// STEPS: %) toy-lower

// RUN: rm -f %t
// RUN: not toy-opt %s --toy-lower --toy-misbehave --mlir-pass-pipeline-crash-reproducer=%t
// RUN: FileCheck %s --check-prefix=REPRODUCER < %t
// RUN: not toy-opt %t --run-reproducer 2>&1 | FileCheck %s --check-prefix=AGAIN
// REPRODUCER: toy.add
// REPRODUCER: pipeline: "builtin.module(toy-lower{carryless=false own-casts=false}, toy-misbehave{how=fail})"
// AGAIN: error: builtin.module: asked to fail

// RUN: not toy-opt %s --toy-lower --toy-misbehave --mlir-pass-pipeline-crash-reproducer=%t \
// RUN:   --mlir-pass-pipeline-local-reproducer --mlir-disable-threading
// RUN: FileCheck %s --check-prefix=LOCAL < %t
// LOCAL: arith.addi
// LOCAL: pipeline: "builtin.module(toy-misbehave{how=fail})"

func.func @f(%x: i32) -> i32 {
  %a = toy.add %x, %x : i32, i32 -> i32
  return %a : i32
}
