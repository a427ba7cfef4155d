// RUN: ferrule-opt %s --cpu-schedule=target=skylake-avx512 -o %t.avx512
// RUN: ferrule-opt %s --cpu-schedule=target=haswell -o %t.avx2
// RUN: ferrule-opt %s --cpu-schedule=target=neoverse-n1 -o %t.neon
// DEFINE: %{check} = FileCheck %s --implicit-check-not=kernel.parallel \
// DEFINE:   --implicit-check-not=kernel.reduce --implicit-check-not=kernel.ordered
// RUN: %{check} -DFLOATS=16 -DDOUBLES=8 < %t.avx512
// RUN: %{check} -DFLOATS=8 -DDOUBLES=4 < %t.avx2
// RUN: %{check} -DFLOATS=4 -DDOUBLES=2 < %t.neon
// RUN: FileCheck %s --check-prefix=TILE -DFLOATS=16 < %t.avx512
// RUN: FileCheck %s --check-prefix=TILE -DFLOATS=4 < %t.neon

!floats = !kernel.buffer<?xf32>

// CHECK-LABEL: @tail_is_masked(
// CHECK: kernel.grid
// CHECK: kernel.load %{{.+}}[%{{[^ ]+}}] if %[[MASK:.+]] : {{.+}} -> vector<[[FLOATS]]xf32>
// CHECK: arith.negf {{.+}} : vector<[[FLOATS]]xf32>
// CHECK: kernel.store {{.+}} if %[[MASK]] :
kernel.func @tail_is_masked(%y: !floats, %x: !floats, %n: index) {
  kernel.parallel (%i < %n) {
    %0 = kernel.load %x[%i] : !floats -> f32
    %1 = arith.negf %0 : f32
    kernel.store %1, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @doubles_have_half_the_lanes(
// CHECK: kernel.store {{.+}} if {{.+}} : vector<[[DOUBLES]]xf64>
kernel.func @doubles_have_half_the_lanes(%y: !kernel.buffer<?xf64>, %n: index) {
  kernel.parallel (%i < %n) {
    %0 = arith.constant 1.0 : f64
    kernel.store %0, %y[%i] : f64, !kernel.buffer<?xf64>
  }
}

// CHECK-LABEL: @whole_vectors_need_no_mask(
// CHECK-NOT: if %
// CHECK: kernel.store %{{.+}}[%{{[^ ]+}}] : vector<
// CHECK-NOT: if %
kernel.func @whole_vectors_need_no_mask(%y: !floats, %v: f32) {
  %n = arith.constant 1048576 : index
  kernel.parallel (%i < %n) {
    kernel.store %v, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @broadcast_and_gather(
// CHECK-SAME: %{{[^:]+}}: {{[^,]+}}, %[[X:[^:]+]]: {{[^,]+}}, %[[ONE:[^:]+]]:
// CHECK-DAG: kernel.load %[[ONE]][%{{[^ ]+}}] : {{.+}} -> f32
// CHECK-DAG: kernel.load %[[X]][%{{.+}} : vector<[[FLOATS]]xindex>]
kernel.func @broadcast_and_gather(%y: !floats, %x: !floats, %one: !floats, %n: index) {
  kernel.parallel (%i < %n) {
    %square = arith.muli %i, %i : index
    %0 = kernel.load %one[%n] : !floats -> f32
    %1 = kernel.load %x[%square] : !floats -> f32
    %2 = math.powf %1, %0 : f32
    kernel.store %2, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @halves_move_as_bits(
// CHECK: kernel.load {{.+}} -> vector<[[FLOATS]]xi16>
kernel.func @halves_move_as_bits(%y: !floats, %x: !kernel.buffer<?xbf16>, %n: index) {
  kernel.parallel (%i < %n) {
    %0 = kernel.load %x[%i] : !kernel.buffer<?xbf16> -> bf16
    %1 = arith.extf %0 : bf16 to f32
    kernel.store %1, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @long_sum_is_shared_among_tasks(
// CHECK: %[[PARTIALS:.+]] = kernel.scratch
// CHECK: kernel.grid
// CHECK: arith.addf {{.+}} : vector<[[FLOATS]]xf32>
// CHECK: kernel.store %{{.+}}, %[[PARTIALS]]
// CHECK: kernel.load %[[PARTIALS]]
kernel.func @long_sum_is_shared_among_tasks(%y: !floats, %x: !floats, %n: index) {
  %sum = kernel.reduce add (%i < %n) -> f32 {
    %0 = kernel.load %x[%i] : !floats -> f32
    kernel.yield %0 : f32
  }
  kernel.store %sum, %y[%n] : f32, !floats
}

// CHECK-LABEL: @check_tests_all_lanes_at_once(
// CHECK: %[[ANY:.+]] = vector.reduction <or>
// CHECK: scf.if %[[ANY]]
// CHECK: kernel.check %false{{.*}} message = "{0} is negative"
kernel.func @check_tests_all_lanes_at_once(%x: !kernel.buffer<?xi32>, %n: index) {
  %zero = arith.constant 0 : i32
  kernel.parallel (%i < %n) {
    %0 = kernel.load %x[%i] : !kernel.buffer<?xi32> -> i32
    %1 = arith.cmpi sge, %0, %zero : i32
    kernel.check %1, %0 error = index, message = "{0} is negative" : i1, i32
  }
}

// CHECK-LABEL: @ordered_loop_stays_serial(
// CHECK-NOT: {{kernel.grid|vector<}}
// CHECK: scf.for {{.+}} iter_args
// CHECK-NOT: {{kernel.grid|vector<}}
kernel.func @ordered_loop_stays_serial(%y: !floats, %n: index, %v: f32) {
  kernel.ordered (%i < %n) {
    %0 = kernel.prefix_sum %v : f32 -> f32
    kernel.store %0, %y[%i] : f32, !floats
  }
}

// CHECK-LABEL: @product_is_tiled(
// CHECK: kernel.grid
// TILE-COUNT-8: math.fma {{.+}} : vector<[[FLOATS]]xf32>
kernel.func @product_is_tiled(%y: !floats, %a: !floats, %b: !floats) {
  %n = arith.constant 256 : index
  kernel.parallel (%i < %n, %j < %n) {
    %row = arith.muli %i, %n : index
    %sum = kernel.reduce add (%k < %n) -> f32 {
      %left = arith.addi %row, %k : index
      %0 = kernel.load %a[%left] : !floats -> f32
      %above = arith.muli %k, %n : index
      %right = arith.addi %above, %j : index
      %1 = kernel.load %b[%right] : !floats -> f32
      %2 = arith.mulf %0, %1 : f32
      kernel.yield %2 : f32
    }
    %at = arith.addi %row, %j : index
    kernel.store %sum, %y[%at] : f32, !floats
  }
}

// CHECK-LABEL: @scheduled_already(
// CHECK-NEXT: kernel.grid
// CHECK-NEXT: kernel.store {{.+}} : f32,
kernel.func @scheduled_already(%y: !floats, %n: index, %v: f32) {
  kernel.grid (%i < %n) cost %v {
    kernel.store %v, %y[%i] : f32, !floats
  }
}
