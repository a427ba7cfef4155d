// RUN: ferrule-opt %s --split-input-file --rebind-index-widths=target=sm_90a \
// RUN:   --verify-index-widths | FileCheck %s
// Its own output needs no second change.
// RUN: ferrule-opt %s --split-input-file --rebind-index-widths=target=sm_90a \
// RUN:   --rebind-index-widths=target=sm_90a --verify-index-widths | FileCheck %s

// CHECK-LABEL: kernel.func @static_sizes_are_proven(
// CHECK-SAME: !kernel.buffer<100x200xf32, si32>
// CHECK: kernel.parallel i32
// CHECK: arith.muli {{.*}} overflow<nsw> : i32
// CHECK: kernel.store {{.*}} : i32]
// CHECK: func.func
// CHECK-NOT: kernel.fits
// CHECK: kernel.rebind {{.*}} si64> -> !kernel.buffer<100x200xf32, si32>
kernel.func @static_sizes_are_proven(%x: !kernel.buffer<100x200xf32>) {
  %n = arith.constant 100 : index
  %m = arith.constant 200 : index
  %v = arith.constant 1.0 : f32
  kernel.parallel (%i < %n, %j < %m) {
    kernel.store %v, %x[%i, %j] : f32, !kernel.buffer<100x200xf32>
  }
}
func.func @main(%x: !kernel.buffer<100x200xf32>) {
  kernel.launch @static_sizes_are_proven(%x) : !kernel.buffer<100x200xf32>
  return
}

// -----

// CHECK-LABEL: kernel.func @two_variants_i32(
// CHECK-SAME: !kernel.buffer<?x?xf32, si32>
// CHECK: kernel.func @two_variants(
// CHECK-SAME: !kernel.buffer<?x?xf32, si64>
// CHECK: %[[FITS:.+]] = kernel.fits {{.*}} bits = 32, bounds = #kernel.sizes<{{.*}}4 * v0 * v1
// CHECK-NOT: kernel.fits
// CHECK: scf.if %[[FITS]]
// CHECK: kernel.launch @two_variants_i32
// CHECK: else
// CHECK: kernel.launch @two_variants(
kernel.func @two_variants(%x: !kernel.buffer<?x?xf32>) {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?x?xf32> -> index
  %m = kernel.dim %x axis = 1 : !kernel.buffer<?x?xf32> -> index
  %v = arith.constant 1.0 : f32
  kernel.parallel (%i < %n, %j < %m) {
    kernel.store %v, %x[%i, %j] : f32, !kernel.buffer<?x?xf32>
  }
}
func.func @main(%x: !kernel.buffer<?x?xf32>) {
  kernel.launch @two_variants(%x) : !kernel.buffer<?x?xf32>
  return
}

// -----

// CHECK-LABEL: kernel.func @a_check_bounds_a_size(
// CHECK-SAME: si32
// CHECK-NOT: kernel.fits
// CHECK: return
kernel.func @a_check_bounds_a_size(%x: !kernel.buffer<?xf32>, %n: index) {
  %v = arith.constant 1.0 : f32
  kernel.parallel (%i < %n) {
    kernel.store %v, %x[%i] : f32, !kernel.buffer<?xf32>
  }
}
func.func @main(%x: !kernel.buffer<?xf32>) {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf32> -> index
  %most = arith.constant 4096 : index
  %ok = arith.cmpi sle, %n, %most : index
  kernel.check %ok error = shape, message = "too long" : i1
  kernel.launch @a_check_bounds_a_size(%x, %n) : !kernel.buffer<?xf32>, index
  return
}

// -----

// 2^30 elements can be counted in 32 bits, but their bytes cannot.
// CHECK-LABEL: kernel.func @byte_offsets_count(
// CHECK: kernel.store {{.*}} : i64]
kernel.func @byte_offsets_count(%x: !kernel.buffer<1073741824xf32>) {
  %n = arith.constant 1073741824 : index
  %v = arith.constant 1.0 : f32
  kernel.parallel (%i < %n) {
    kernel.store %v, %x[%i] : f32, !kernel.buffer<1073741824xf32>
  }
}
func.func @main(%x: !kernel.buffer<1073741824xf32>) {
  kernel.launch @byte_offsets_count(%x) : !kernel.buffer<1073741824xf32>
  return
}

// -----

// CHECK-LABEL: kernel.func @a_large_buffer_stays_wide(
// CHECK-NOT: i32
// CHECK: return
kernel.func @a_large_buffer_stays_wide(%x: !kernel.buffer<3000000000xi8>) {
  %i = arith.constant 2999999999 : index
  %v = arith.constant 1 : i8
  kernel.store %v, %x[%i] : i8, !kernel.buffer<3000000000xi8>
}
func.func @main(%x: !kernel.buffer<3000000000xi8>) {
  kernel.launch @a_large_buffer_stays_wide(%x) : !kernel.buffer<3000000000xi8>
  return
}

// -----

// CHECK-LABEL: kernel.func @the_last_increment_counts(
// CHECK: scf.for
// CHECK-SAME: : i32
// CHECK: } {kernel.exact}
// CHECK: scf.for
// CHECK-SAME: : i64
kernel.func @the_last_increment_counts() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %step = arith.constant 16 : index
  %end = arith.constant 2147483640 : index
  scf.for %i = %zero to %end step %one {
  }
  scf.for %i = %zero to %end step %step {
  }
}

// -----

// CHECK-LABEL: kernel.func @carried_values(
// CHECK: scf.for {{.*}} -> (i32, i64) : i32
kernel.func @carried_values() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %end = arith.constant 1000 : index
  %r:2 = scf.for %i = %zero to %end step %one iter_args(%last = %zero, %power = %one) -> (index, index) {
    %next = arith.muli %power, %end : index
    scf.yield %i, %next : index, index
  }
}

// -----

// CHECK-LABEL: kernel.func @branches_and_selects(
// CHECK: %[[R:.+]] = scf.if {{.*}} -> (i32)
// CHECK: arith.muli {{.*}} : i32
// CHECK: else
// CHECK: arith.muli %[[R]], %[[R]] overflow<nsw> : i32
// CHECK: %[[S:.+]] = arith.select {{.*}} : i64
// CHECK: %[[T:.+]] = kernel.rebind %[[S]] : i64 -> i32
// CHECK: arith.addi %[[T]], {{.*}} : i32
kernel.func @branches_and_selects(%any: index) {
  %hundred = arith.constant 100 : index
  %small = arith.cmpi ult, %any, %hundred : index
  %r = scf.if %small -> index {
    %scaled = arith.muli %any, %hundred : index
    scf.yield %scaled : index
  } else {
    scf.yield %hundred : index
  }
  %square = arith.muli %r, %r : index
  %s = arith.select %small, %any, %hundred : index
  %t = arith.addi %s, %hundred : index
}

// -----

// CHECK-LABEL: kernel.func @masks(
// CHECK: kernel.load %{{.+}}[%{{.+}} : i32] if
// CHECK: kernel.load %{{.+}}[%{{.+}} : i64]
kernel.func @masks(%x: !kernel.buffer<100xf64>) {
  %n = arith.constant 2000000000 : index
  %size = arith.constant 100 : index
  kernel.parallel (%i < %n) {
    %inside = arith.cmpi slt, %i, %size : index
    %masked = kernel.load %x[%i] if %inside : !kernel.buffer<100xf64> -> f64
    %plain = kernel.load %x[%i] : !kernel.buffer<100xf64> -> f64
  }
}

// -----

// CHECK-LABEL: kernel.func @hardware_ids(
// CHECK: %[[T:.+]] = gpu.thread_id x
// CHECK-NEXT: kernel.rebind %[[T]] : index -> i32
// CHECK: arith.muli {{.*}} : i32
// CHECK: arith.addi {{.*}} : i32
// CHECK: gpu.block_id y
// CHECK: arith.muli {{.*}} : i64
kernel.func @hardware_ids() {
  %thread = gpu.thread_id x
  %block = gpu.block_id x upper_bound 4096
  %size = gpu.block_dim x
  %first = arith.muli %block, %size : index
  %i = arith.addi %first, %thread : index
  %any_block = gpu.block_id y
  %far = arith.muli %any_block, %size : index
}

// -----

// CHECK-LABEL: func.func private @helper(%{{.+}}: i32) -> i64
// CHECK: arith.muli {{.*}} : i32
// CHECK: kernel.func @calls
// CHECK: func.call @helper(%{{.+}}) : (i32) -> i64
func.func private @helper(%i: index) -> index {
  %square = arith.muli %i, %i : index
  return %square : index
}
kernel.func @calls() {
  %n = arith.constant 1000 : index
  kernel.parallel (%i < %n) {
    %square = func.call @helper(%i) : (index) -> index
  }
}

// -----

// CHECK-LABEL: kernel.func @data_stays_wide(
// CHECK: %[[V:.+]] = kernel.load {{.*}} : i32]
// CHECK: kernel.store %{{.+}}, %{{.+}}[%[[V]] : i64]
kernel.func @data_stays_wide(%x: !kernel.buffer<8xi64>) {
  %zero = arith.constant 0 : index
  %v = kernel.load %x[%zero] : !kernel.buffer<8xi64> -> i64
  %i = arith.index_cast %v : i64 to index
  kernel.store %v, %x[%i] : i64, !kernel.buffer<8xi64>
}

// -----

// CHECK-LABEL: func.func @hosts_are_wide(%{{.+}}: i64) -> i64
// CHECK: scf.while {{.*}} : (i64) -> i64
// CHECK: cf.br ^bb1(%{{.+}} : i64)
func.func @hosts_are_wide(%n: index) -> index {
  %one = arith.constant 1 : index
  %r = scf.while (%i = %one) : (index) -> index {
    %more = arith.cmpi slt, %i, %n : index
    scf.condition(%more) %i : index
  } do {
  ^bb0(%i: index):
    %next = arith.addi %i, %i : index
    scf.yield %next : index
  }
  cf.br ^exit(%r : index)
^exit(%result: index):
  return %result : index
}

// -----

// CHECK-LABEL: kernel.func @a_mask_bounds_only_its_own_lane(
// CHECK: arith.addi {{.*}} : vector<2xi64>
// CHECK: arith.addi {{.*}} : vector<2xi64>
kernel.func @a_mask_bounds_only_its_own_lane() {
  %v = arith.constant dense<[1, 5000000000]> : vector<2xindex>
  %ten = arith.constant dense<10> : vector<2xindex>
  %small = arith.cmpi slt, %v, %ten : vector<2xindex>
  %swapped = vector.shuffle %v, %v [1, 0] : vector<2xindex>, vector<2xindex>
  %x = arith.select %small, %swapped, %ten : vector<2xi1>, vector<2xindex>
  %first = arith.addi %x, %ten : vector<2xindex>
  %last = vector.extract %v[1] : index from vector<2xindex>
  %spread = vector.broadcast %last : index to vector<2xindex>
  %y = arith.select %small, %spread, %ten : vector<2xi1>, vector<2xindex>
  %second = arith.addi %y, %ten : vector<2xindex>
}
