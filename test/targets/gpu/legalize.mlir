// RUN: ferrule-opt %s --split-input-file --verify-diagnostics \
// RUN:   --pass-pipeline='builtin.module(gpu.module(gpu-legalize{target=gfx942}))' | FileCheck %s

// CHECK-LABEL: @maths_is_called_by_name(
// CHECK: %[[ROOT:.+]] = llvm.call_intrinsic "llvm.sqrt"(%{{.+}}) : (vector<4xf64>)
// CHECK: llvm.call_intrinsic "llvm.maxnum"(%[[ROOT]],
// CHECK-LABEL: @host_is_left_alone(
// CHECK-NEXT: llvm.intr.sqrt
gpu.module @kernels {
  gpu.func @maths_is_called_by_name(%x: vector<4xf64>) kernel {
    %root = llvm.intr.sqrt(%x) : (vector<4xf64>) -> vector<4xf64>
    %larger = arith.maxnumf %root, %x : vector<4xf64>
    gpu.return
  }
}
func.func @host_is_left_alone(%x: f32) -> f32 {
  %root = llvm.intr.sqrt(%x) : (f32) -> f32
  return %root : f32
}

// -----

// CHECK-LABEL: @stack_is_private(
// CHECK-SAME: rocdl.flat_work_group_size = "1,1024"
// CHECK: %[[OWN:.+]] = llvm.alloca {{.*}} {alignment = 16 : i64} : (i32) -> !llvm.ptr<5>
// CHECK: %[[ANY:.+]] = llvm.addrspacecast %[[OWN]] : !llvm.ptr<5> to !llvm.ptr
// CHECK: llvm.store %{{.+}}, %[[ANY]]
gpu.module @kernels {
  gpu.func @stack_is_private() kernel {
    %eight = arith.constant 8 : i32
    %array = llvm.alloca %eight x i32 {alignment = 16} : (i32) -> !llvm.ptr
    llvm.store %eight, %array : i32, !llvm.ptr
    gpu.return
  }
}

// -----

// CHECK: #[[NEVER:.+]] = #llvm.loop_unroll<disable = true>
// CHECK: #[[ROLLED:.+]] = #llvm.loop_annotation<unroll = #[[NEVER]]>
// CHECK-LABEL: @loops_around_barriers_stay_rolled(
// CHECK: "inner"
// CHECK-NEXT: }{{$}}
// CHECK: } {loop_annotation = #[[ROLLED]]}
// CHECK-LABEL: @unless_there_are_arrays(
// CHECK-NOT: loop_annotation
// CHECK: gpu.return
gpu.module @kernels {
  gpu.func @loops_around_barriers_stay_rolled(%a: i32, %b: i32) kernel {
    scf.for %i = %a to %b step %b : i32 {
      scf.for %j = %a to %b step %b : i32 {
        gpu.printf "inner"
      }
      gpu.barrier
    }
    gpu.return
  }
  gpu.func @unless_there_are_arrays(%a: i32, %b: i32) kernel {
    %array = llvm.alloca %b x i32 : (i32) -> !llvm.ptr
    scf.for %i = %a to %b step %b : i32 {
      gpu.barrier
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{'a.b-c' cannot be a name on a GPU}}
  gpu.func @"a.b-c"() kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{'WARP_SZ' cannot be a name on a GPU}}
  llvm.mlir.global internal @WARP_SZ() {addr_space = 3 : i32} : f32
}

// -----

gpu.module @kernels {
  gpu.func @needs_a_library(%x: f32) kernel {
    // expected-error @+1 {{has no exact instruction on a GPU}}
    %y = llvm.intr.exp(%x) : (f32) -> f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @other_vendor() kernel {
    // expected-error @+1 {{belongs to another vendor's GPUs, but the target is gfx942}}
    %lane = nvvm.read.ptx.sreg.laneid : i32
    gpu.return
  }
}
