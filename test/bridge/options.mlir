// RUN: toy-opt %s --toy-stamp | FileCheck %s --check-prefix=DEFAULTS
// DEFAULTS: attributes {count = 7 : i64, label = ""}

// RUN: toy-opt %s --toy-stamp="count=-5000000000 label={two, words} loud" --verify-diagnostics \
// RUN:   | FileCheck %s --check-prefix=GIVEN
// GIVEN: attributes {count = -5000000000 : i64, label = "two, words"}

// Options print, and parse back, also when one is empty.
// RUN: toy-opt %s --toy-stamp="count=-5000000000 label={two, words}" \
// RUN:   --mlir-generate-reproducer=%t.given -o /dev/null
// RUN: toy-opt %t.given --run-reproducer | FileCheck %s --check-prefix=GIVEN
// RUN: toy-opt %s --toy-stamp --mlir-generate-reproducer=%t.defaults -o /dev/null
// RUN: toy-opt %t.defaults --run-reproducer | FileCheck %s --check-prefix=DEFAULTS

// A pipeline hands its options down, and places passes under their anchors.
// RUN: toy-opt %s --pass-pipeline='builtin.module(toy-all{label=mine})' --dump-pass-pipeline 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PIPELINE
// PIPELINE: toy-simplify,
// PIPELINE-NEXT: canonicalize
// PIPELINE-NEXT: toy-lower{carryless=false own-casts=false},
// PIPELINE-NEXT: func.func(
// PIPELINE-NEXT: toy-stamp{count=7 label=mine loud=false}
// PIPELINE: cse
// PIPELINE: attributes {count = 7 : i64, label = "mine"}

// RUN: not toy-opt %s --toy-stamp=size=1 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not toy-opt %s --toy-all=size=1 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: no such option size

// RUN: not toy-opt %s --toy-stamp=count=many 2>&1 | FileCheck %s --check-prefix=VALUE
// VALUE: 'many' value invalid

// RUN: not toy-opt %s --toy-all=first=nothing 2>&1 | FileCheck %s --check-prefix=PASS
// PASS: 'nothing' does not refer to a registered pass

// RUN: not toy-opt %s --toy-needy 2>&1 | FileCheck %s --check-prefix=NEEDY
// NEEDY: pass toy-needy depends on the unknown dialect 'nowhere'

// expected-remark @+1 {{stamped func.func}}
func.func @f() {
  return
}
