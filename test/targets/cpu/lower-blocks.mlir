// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --cpu-lower-blocks | FileCheck %s
// RUN: sed '/^\/\/ Refused/,$d' %s | ferrule-opt --split-input-file --cpu-lower-blocks \
// RUN:   --cpu-schedule=target=haswell | FileCheck %s --check-prefix=LANES

!line = !kernel.buffer<?xf32>

// The index is computed again after the barrier, and the loaded value waits in an array.
// CHECK-LABEL: @barrier_splits_the_threads_loop
// CHECK: kernel.parallel
// CHECK:   %[[KEPT:.+]] = kernel.scratch : !kernel.buffer<64xf32>
// CHECK:   kernel.parallel
// CHECK:     kernel.store %{{.+}}, %[[KEPT]]
// CHECK:   kernel.parallel
// CHECK:     kernel.load %[[KEPT]]
// CHECK:     arith.addi
// CHECK-NOT: gpu.barrier
kernel.func @barrier_splits_the_threads_loop(%x: !line, %n: index) {
  %one = arith.constant 1 : index
  %threads = arith.constant 64 : index
  kernel.blocks (%a < %n, %b < %one, %c < %one, %i < %threads, %j < %one, %k < %one) {
    %next = arith.addi %i, %one : index
    %v = kernel.load %x[%i] : !line -> f32
    gpu.barrier
    kernel.store %v, %x[%next] : f32, !line
  }
}

// -----

!line = !kernel.buffer<?xf32>

// LANES-LABEL: @branches_and_loops_run_in_lanes
// LANES: kernel.grid
// LANES: vector.reduction <or>
// LANES: scf.for {{.*}} -> (vector<{{[0-9]+}}xf32>)
// LANES: kernel.store {{.*}} if {{.*}} : vector<{{[0-9]+}}xf32>
kernel.func @branches_and_loops_run_in_lanes(%x: !line, %n: index, %first: f32) {
  %one = arith.constant 1 : index
  %threads = arith.constant 64 : index
  kernel.blocks (%a < %n, %b < %one, %c < %one, %i < %threads, %j < %one, %k < %one) {
    %inside = arith.cmpi slt, %i, %n : index
    scf.if %inside {
      %v = kernel.load %x[%i] : !line -> f32
      %power = scf.for %step = %one to %n step %one iter_args(%p = %first) -> f32 {
        %next = arith.mulf %p, %v : f32
        scf.yield %next : f32
      }
      kernel.store %power, %x[%i] : f32, !line
    }
  }
}

// -----

// CHECK-LABEL: @a_gpus_kernel_stays
// CHECK: kernel.blocks
kernel.func @a_gpus_kernel_stays(%n: index) attributes {kernel.device = 0} {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    gpu.barrier
  }
}

// Refused.
// -----

kernel.func @too_many_threads() {
  %n = arith.constant 11 : index
  // expected-error @+1 {{a block has at most 1024 threads}}
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    gpu.barrier
  }
}

// -----

kernel.func @barrier_in_a_parallel_loop(%n: index) {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    // expected-error @+1 {{cannot hold a barrier or a shuffle}}
    kernel.parallel (%p < %n) {
      gpu.barrier
    }
  }
}

// -----

kernel.func @view_of_scratch(%n: index) {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    %own = kernel.scratch : !kernel.buffer<4xf32>
    // expected-error @+1 {{a thread's scratch memory takes only plain accesses}}
    %view = kernel.view %own : !kernel.buffer<4xf32> -> !kernel.buffer<2xf64>
  }
}

// -----

kernel.func @huge_scratch(%n: index) {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    // expected-error @+1 {{is too large for each thread to have one}}
    %own = kernel.scratch : !kernel.buffer<1000000000000000xi8>
  }
}

// -----

!line = !kernel.buffer<?xi1>

kernel.func @own_buffer(%x: !line, %y: !line, %n: index) {
  // expected-error @+1 {{a thread cannot keep its own !kernel.buffer<?xi1> past a barrier}}
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {
    %flag = kernel.load %x[%i] : !line -> i1
    %chosen = arith.select %flag, %x, %y : !line
    gpu.barrier
    kernel.store %flag, %chosen[%i] : i1, !line
  }
}

// -----

kernel.func @tensor_cores(%n: index) {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %x < %n, %y < %n, %z < %n) {
    // expected-error @+1 {{a CPU has no such instruction}}
    kernel.commit_copies
  }
}
