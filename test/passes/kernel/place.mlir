// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --kernel-place | FileCheck %s

!b = !kernel.buffer<4xf32>

// CHECK: kernel.func @touch({{.+}}) attributes {kernel.device = 0 : i64}
kernel.func @touch(%y: !b) {}

// CHECK-LABEL: @all_goes_to_the_first_gpu_if_nothing_names_one(
// CHECK-SAME: {kernel.device = 0 : i64, kernel.name = "x"}) -> ({{.+}} {kernel.device = 0 : i64})
// CHECK: kernel.alloc {{.*}}{kernel.device = 0 : i64}
func.func @all_goes_to_the_first_gpu_if_nothing_names_one(%x: !b {kernel.name = "x"}) -> !b {
  %y = kernel.alloc : !b
  kernel.launch @touch(%y) : !b
  return %y : !b
}

// -----

!b = !kernel.buffer<4xf32>

// CHECK: kernel.func @copy({{.+}}) attributes {kernel.device = 1 : i64}
// CHECK: kernel.func @[[ON_HOST:.+]]({{[^)]+}}) {
kernel.func @copy(%y: !b, %x: !b) {}

// CHECK-LABEL: @buffers_follow_launches_and_loops(
// CHECK: kernel.alloc {{.*}}{kernel.device = 1 : i64}
// CHECK-NEXT: kernel.alloc {{.*}}{kernel.device = 1 : i64}
// CHECK: kernel.launch @copy
// CHECK: kernel.transfer {{.+}} from_device = 1
// CHECK: kernel.launch @[[ON_HOST]]
func.func @buffers_follow_launches_and_loops(%x: !b {kernel.device = 1}, %host: !b) {
  %0 = arith.constant 0 : index
  %4 = arith.constant 4 : index
  %a = kernel.alloc : !b
  %b = kernel.alloc : !b
  %last:2 = scf.for %i = %0 to %4 step %4 iter_args(%p = %a, %q = %b) -> (!b, !b) {
    kernel.launch @copy(%p, %x) : !b, !b
    scf.yield %q, %p : !b, !b
  }
  kernel.transfer %host, %0, %last#1, %0, %4 : !b, index, !b, index, index
  kernel.launch @copy(%host, %host) : !b, !b
  return
}

// -----

!b = !kernel.buffer<4xf32>

// CHECK-LABEL: @the_host_reaches_a_gpu_by_transfers(
// CHECK-SAME: %[[X:[^:]+]]:
// CHECK: kernel.transfer %[[READ:[^,]+]], %{{[^,]+}}, %[[X]], {{.+}} from_device = 0
// CHECK: kernel.load %[[READ]][
// CHECK: kernel.store %{{.+}}, %[[WRITTEN:.+]][
// CHECK: kernel.transfer %[[X]], %{{[^,]+}}, %[[WRITTEN]], {{.+}} to_device = 0
func.func @the_host_reaches_a_gpu_by_transfers(%x: !b {kernel.device = 0}) {
  %1 = arith.constant 1 : index
  %v = kernel.load %x[%1] : !b -> f32
  kernel.store %v, %x[%1] : f32, !b
  return
}

// -----

!b = !kernel.buffer<4xf32>

kernel.func @copy(%y: !b, %x: !b) {}

func.func @rejects_mixed_devices(%x: !b {kernel.device = 0}, %y: !b) {
  // expected-error @+1 {{mixes buffers on the cpu and on gpu:0; copy with kernel.transfer}}
  kernel.launch @copy(%y, %x) : !b, !b
  return
}

// -----

// expected-error @+1 {{a kernel.device is a GPU's index, not "cuda"}}
func.func @rejects_what_is_no_index(%x: !kernel.buffer<4xf32> {kernel.device = "cuda"}) {
  return
}

// -----

func.func @rejects_vectors_on_the_host(%x: !kernel.buffer<4xf32> {kernel.device = 0}) {
  %0 = arith.constant 0 : index
  // expected-error @+1 {{a GPU's memory is reached one element at a time}}
  %v = kernel.load %x[%0] : !kernel.buffer<4xf32> -> vector<4xf32>
  return
}
