// Programs written in the kernel dialect run to NumPy's values, at sizes around a vector's.
// RUN: ferrule-compile %s -o %t.fer
// RUN: %python %S/Inputs/check_hand_written.py %t.fer
// RUN: ferrule-compile %s --target sm_86 -o %t.gpu.fer
// RUN: env FERRULE_SIM=sm_86 %python %S/Inputs/check_hand_written.py %t.gpu.fer --gpu

!floats = !kernel.buffer<?xf32>
!matrix = !kernel.buffer<?x?xf32>
!ints = !kernel.buffer<?xi32>

kernel.func @transpose_kernel(%y: !matrix, %x: !matrix) {
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  kernel.parallel (%i < %rows, %j < %columns) {
    %v = kernel.load %x[%i, %j] : !matrix -> f32
    kernel.store %v, %y[%j, %i] : f32, !matrix
  }
}

func.func @an_index_for_each_axis(%x: !matrix) -> !matrix {
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  %y = kernel.alloc %columns, %rows : index, index -> !matrix
  kernel.launch @transpose_kernel(%y, %x) : !matrix, !matrix
  return %y : !matrix
}

func.func private @read(%x: !matrix, %at: !kernel.indices<2xindex>) -> f32 {
  %v = kernel.load %x[%at : !kernel.indices<2xindex>] : !matrix -> f32
  return %v : f32
}

kernel.func @list_kernel(%y: !matrix, %x: !matrix, %sizes: !kernel.indices<2xindex>) {
  %rows = kernel.extract %sizes position = 0 : !kernel.indices<2xindex> -> index
  %columns = kernel.extract %sizes position = 1 : !kernel.indices<2xindex> -> index
  kernel.parallel (%i < %rows, %j < %columns) {
    %at = kernel.pack %i, %j : index, index -> !kernel.indices<2xindex>
    %v = kernel.call @read(%x, %at) : !matrix, !kernel.indices<2xindex> -> f32
    %square = arith.mulf %v, %v : f32
    kernel.store %square, %y[%at : !kernel.indices<2xindex>] : f32, !matrix
  }
}

func.func @index_lists_and_helpers(%x: !matrix) -> !matrix {
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  %sizes = kernel.pack %rows, %columns : index, index -> !kernel.indices<2xindex>
  %y = kernel.alloc %rows, %columns : index, index -> !matrix
  kernel.launch @list_kernel(%y, %x, %sizes) : !matrix, !matrix, !kernel.indices<2xindex>
  return %y : !matrix
}

// Sums each row's positive elements with a loop and a branch of its own.
kernel.func @scf_kernel(%y: !floats, %x: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  kernel.parallel (%i < %rows) {
    %sum = scf.for %j = %c0 to %columns step %c1 iter_args(%so_far = %zero) -> f32 {
      %v = kernel.load %x[%i, %j] : !matrix -> f32
      %positive = arith.cmpf ogt, %v, %zero : f32
      %next = scf.if %positive -> f32 {
        %more = arith.addf %so_far, %v : f32
        scf.yield %more : f32
      } else {
        scf.yield %so_far : f32
      }
      scf.yield %next : f32
    }
    kernel.store %sum, %y[%i] : f32, !floats
  }
}

func.func @scf_in_a_kernel(%x: !matrix) -> !floats {
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %y = kernel.alloc %rows : index -> !floats
  kernel.launch @scf_kernel(%y, %x) : !floats, !matrix
  return %y : !floats
}

kernel.func @add_kernel(%y: !floats, %x: !floats, %term: f32) {
  %n = kernel.dim %x axis = 0 : !floats -> index
  kernel.parallel (%i < %n) {
    %v = kernel.load %x[%i] : !floats -> f32
    %sum = arith.addf %v, %term : f32
    kernel.store %sum, %y[%i] : f32, !floats
  }
}

// Adds 1 three times, between two buffers that trade places; then 10 to a long vector.
func.func @scf_on_the_host(%x: !floats) -> !floats {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %ten = arith.constant 10.0 : f32
  %n = kernel.dim %x axis = 0 : !floats -> index
  %a = kernel.alloc %n : index -> !floats
  %b = kernel.alloc %n : index -> !floats
  kernel.launch @add_kernel(%a, %x, %zero) : !floats, !floats, f32
  %last:2 = scf.for %step = %c0 to %c3 step %c1 iter_args(%from = %a, %to = %b) -> (!floats, !floats) {
    kernel.launch @add_kernel(%to, %from, %one) : !floats, !floats, f32
    scf.yield %to, %from : !floats, !floats
  }
  %y = kernel.alloc %n : index -> !floats
  %is_long = arith.cmpi sgt, %n, %c3 : index
  scf.if %is_long {
    kernel.launch @add_kernel(%y, %last#0, %ten) : !floats, !floats, f32
  } else {
    kernel.launch @add_kernel(%y, %last#0, %zero) : !floats, !floats, f32
  }
  return %y : !floats
}

// y[i] = x[n - 1 - i] + i
kernel.func @i32_kernel(%y: !ints, %x: !ints, %n: i32) {
  %one = arith.constant 1 : i32
  %last = arith.subi %n, %one : i32
  kernel.parallel i32 (%i < %n) {
    %from = arith.subi %last, %i overflow<nsw> : i32
    %v = kernel.load %x[%from : i32] : !ints -> i32
    %sum = arith.addi %v, %i : i32
    kernel.store %sum, %y[%i : i32] : i32, !ints
  }
}

func.func @i32_loops(%x: !ints) -> !ints {
  %n = kernel.dim %x axis = 0 : !ints -> i32
  %y = kernel.alloc %n : i32 -> !ints
  kernel.launch @i32_kernel(%y, %x, %n) : !ints, !ints, i32
  return %y : !ints
}

kernel.func @half_kernel(%y: !kernel.buffer<?xbf16>, %x: !kernel.buffer<?xf16>, %scale: f16) {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf16> -> index
  kernel.parallel (%i < %n) {
    %v = kernel.load %x[%i] : !kernel.buffer<?xf16> -> f16
    %wide = arith.extf %v : f16 to f32
    %factor = arith.extf %scale : f16 to f32
    %scaled = arith.mulf %wide, %factor : f32
    %rounded = arith.truncf %scaled : f32 to bf16
    kernel.store %rounded, %y[%i] : bf16, !kernel.buffer<?xbf16>
  }
}

func.func @half_floats(%x: !kernel.buffer<?xf16>) -> !kernel.buffer<?xbf16> {
  %scale = arith.constant 0.375 : f16
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf16> -> index
  %y = kernel.alloc %n : index -> !kernel.buffer<?xbf16>
  kernel.launch @half_kernel(%y, %x, %scale) : !kernel.buffer<?xbf16>, !kernel.buffer<?xf16>, f16
  return %y : !kernel.buffer<?xbf16>
}

// y[i] = x[i - 1], and 0 at the start.
kernel.func @masked_kernel(%y: !floats, %x: !floats) {
  %c1 = arith.constant 1 : index
  %n = kernel.dim %x axis = 0 : !floats -> index
  kernel.parallel (%i < %n) {
    %before = arith.subi %i, %c1 : index
    %exists = arith.cmpi sge, %i, %c1 : index
    %v = kernel.load %x[%before] if %exists : !floats -> f32
    kernel.store %v, %y[%i] : f32, !floats
  }
}

func.func @masks(%x: !floats) -> !floats {
  %n = kernel.dim %x axis = 0 : !floats -> index
  %y = kernel.alloc %n : index -> !floats
  kernel.launch @masked_kernel(%y, %x) : !floats, !floats
  return %y : !floats
}

// Each task doubles four elements, which it takes in reverse from a vector of indices.
kernel.func @vector_kernel(%y: !floats, %x: !floats) {
  %c4 = arith.constant 4 : index
  %lanes = arith.constant dense<[3, 2, 1, 0]> : vector<4xindex>
  %n = kernel.dim %x axis = 0 : !floats -> index
  %groups = arith.ceildivsi %n, %c4 : index
  %limit = vector.broadcast %n : index to vector<4xindex>
  kernel.parallel (%g < %groups) {
    %first = arith.muli %g, %c4 : index
    %start = vector.broadcast %first : index to vector<4xindex>
    %at = arith.addi %start, %lanes : vector<4xindex>
    %inside = arith.cmpi slt, %at, %limit : vector<4xindex>
    %v = kernel.load %x[%at : vector<4xindex>] if %inside : !floats -> vector<4xf32>
    %twice = arith.addf %v, %v : vector<4xf32>
    kernel.store %twice, %y[%at : vector<4xindex>] if %inside : vector<4xf32>, !floats
  }
}

func.func @vectors(%x: !floats) -> !floats {
  %n = kernel.dim %x axis = 0 : !floats -> index
  %y = kernel.alloc %n : index -> !floats
  kernel.launch @vector_kernel(%y, %x) : !floats, !floats
  return %y : !floats
}

// A running sum, less the total, by way of scratch memory.
kernel.func @scan_kernel(%y: !ints, %x: !ints) {
  %n = kernel.dim %x axis = 0 : !ints -> index
  %kept = kernel.scratch : !kernel.buffer<i32>
  %total = kernel.reduce add (%i < %n) -> i32 {
    %v = kernel.load %x[%i] : !ints -> i32
    kernel.yield %v : i32
  }
  kernel.store %total, %kept[] : i32, !kernel.buffer<i32>
  kernel.ordered (%i < %n) {
    %v = kernel.load %x[%i] : !ints -> i32
    %sum = kernel.prefix_sum %v : i32 -> i32
    %all = kernel.load %kept[] : !kernel.buffer<i32> -> i32
    %rest = arith.subi %sum, %all : i32
    kernel.store %rest, %y[%i] : i32, !ints
  }
}

func.func @scans_and_scratch(%x: !ints) -> !ints {
  %n = kernel.dim %x axis = 0 : !ints -> index
  %y = kernel.alloc %n : index -> !ints
  kernel.launch @scan_kernel(%y, %x) : !ints, !ints
  return %y : !ints
}

kernel.func @grid_kernel(%y: !kernel.buffer<?xf16>, %x: !kernel.buffer<?xf16>) {
  %cost = arith.constant 1000.0 : f32
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf16> -> index
  kernel.grid (%i < %n) cost %cost {
    %v = kernel.load %x[%i] : !kernel.buffer<?xf16> -> f16
    %wide = arith.extf %v : f16 to f32
    %wide_negated = arith.negf %wide : f32
    %negated = arith.truncf %wide_negated : f32 to f16
    kernel.store %negated, %y[%i] : f16, !kernel.buffer<?xf16>
  }
}

func.func @scheduled_by_hand(%x: !kernel.buffer<?xf16>) -> !kernel.buffer<?xf16> {
  %n = kernel.dim %x axis = 0 : !kernel.buffer<?xf16> -> index
  %y = kernel.alloc %n : index -> !kernel.buffer<?xf16>
  kernel.launch @grid_kernel(%y, %x) : !kernel.buffer<?xf16>, !kernel.buffer<?xf16>
  return %y : !kernel.buffer<?xf16>
}

// Each row is reversed by way of scratch memory of its own.
kernel.func @row_scratch_kernel(%y: !kernel.buffer<?x3xf32>, %x: !kernel.buffer<?x3xf32>) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %rows = kernel.dim %x axis = 0 : !kernel.buffer<?x3xf32> -> index
  kernel.parallel (%i < %rows) {
    %row = kernel.scratch : !kernel.buffer<3xf32>
    kernel.parallel (%j < %c3) {
      %v = kernel.load %x[%i, %j] : !kernel.buffer<?x3xf32> -> f32
      kernel.store %v, %row[%j] : f32, !kernel.buffer<3xf32>
    }
    kernel.parallel (%j < %c3) {
      %from = arith.subi %c2, %j : index
      %v = kernel.load %row[%from] : !kernel.buffer<3xf32> -> f32
      kernel.store %v, %y[%i, %j] : f32, !kernel.buffer<?x3xf32>
    }
  }
}

func.func @scratch_of_a_row(%x: !kernel.buffer<?x3xf32>) -> !kernel.buffer<?x3xf32> {
  %rows = kernel.dim %x axis = 0 : !kernel.buffer<?x3xf32> -> index
  %y = kernel.alloc %rows : index -> !kernel.buffer<?x3xf32>
  kernel.launch @row_scratch_kernel(%y, %x) : !kernel.buffer<?x3xf32>, !kernel.buffer<?x3xf32>
  return %y : !kernel.buffer<?x3xf32>
}

// y[i, j] = the sum of x[i, 0..j]: the extent of the reduction differs from lane to lane.
kernel.func @triangle_kernel(%y: !matrix, %x: !matrix) {
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  kernel.parallel (%i < %rows, %j < %columns) {
    %sum = kernel.reduce add (%k < %j) -> f32 {
      %v = kernel.load %x[%i, %k] : !matrix -> f32
      kernel.yield %v : f32
    }
    kernel.store %sum, %y[%i, %j] : f32, !matrix
  }
}

func.func @extents_from_positions(%x: !matrix) -> !matrix {
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  %y = kernel.alloc %rows, %columns : index, index -> !matrix
  kernel.launch @triangle_kernel(%y, %x) : !matrix, !matrix
  return %y : !matrix
}

kernel.func @gram_kernel(%y: !matrix, %x: !matrix, %rows: i32, %columns: i32) {
  kernel.parallel i32 (%i < %columns, %j < %columns) {
    %sum = kernel.reduce add i32 (%k < %rows) -> f32 {
      %p = kernel.load %x[%k : i32, %i : i32] : !matrix -> f32
      %q = kernel.load %x[%k : i32, %j : i32] : !matrix -> f32
      %product = arith.mulf %p, %q : f32
      kernel.yield %product : f32
    }
    kernel.store %sum, %y[%i : i32, %j : i32] : f32, !matrix
  }
}

func.func @product_in_i32(%x: !matrix) -> !matrix {
  %rows = kernel.dim %x axis = 0 : !matrix -> i32
  %columns = kernel.dim %x axis = 1 : !matrix -> i32
  %y = kernel.alloc %columns, %columns : i32, i32 -> !matrix
  kernel.launch @gram_kernel(%y, %x, %rows, %columns) : !matrix, !matrix, i32, i32
  return %y : !matrix
}

// The lanes past the end would divide by zero.
kernel.func @divide_kernel(%y: !ints, %x: !ints) {
  %hundred = arith.constant 100 : i32
  %n = kernel.dim %x axis = 0 : !ints -> index
  kernel.parallel (%i < %n) {
    %v = kernel.load %x[%i] : !ints -> i32
    %left = arith.subi %n, %i : index
    %divisor = arith.index_cast %left : index to i32
    %q = arith.floordivsi %hundred, %divisor : i32
    %sum = arith.addi %q, %v : i32
    kernel.store %sum, %y[%i] : i32, !ints
  }
}

func.func @division_in_a_tail(%x: !ints) -> !ints {
  %n = kernel.dim %x axis = 0 : !ints -> index
  %y = kernel.alloc %n : index -> !ints
  kernel.launch @divide_kernel(%y, %x) : !ints, !ints
  return %y : !ints
}

// Counts the halvings that bring each magnitude to 0.
kernel.func @while_kernel(%y: !ints, %x: !ints) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %n = kernel.dim %x axis = 0 : !ints -> index
  kernel.parallel (%i < %n) {
    %v = kernel.load %x[%i] : !ints -> i32
    %magnitude = math.absi %v : i32
    %end:2 = scf.while (%rest = %magnitude, %count = %zero) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi ne, %rest, %zero : i32
      scf.condition(%more) %rest, %count : i32, i32
    } do {
    ^step(%rest: i32, %count: i32):
      %half = arith.shrui %rest, %one : i32
      %next = arith.addi %count, %one overflow<nsw> : i32
      scf.yield %half, %next : i32, i32
    }
    kernel.store %end#1, %y[%i] : i32, !ints
  }
}

func.func @while_loops(%x: !ints) -> !ints {
  %n = kernel.dim %x axis = 0 : !ints -> index
  %y = kernel.alloc %n : index -> !ints
  kernel.launch @while_kernel(%y, %x) : !ints, !ints
  return %y : !ints
}

// y = 4 tril(x)' x, in three loops that follow one another.
kernel.func @masked_gram_kernel(%y: !matrix, %x: !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant 0.0 : f32
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  kernel.parallel (%i < %columns, %j < %columns) {
    kernel.store %zero, %y[%i, %j] : f32, !matrix
  }
  kernel.parallel (%i < %columns, %j < %columns) {
    %old = kernel.load %y[%i, %j] : !matrix -> f32
    %sum = kernel.reduce add (%k < %rows) -> f32 {
      %below = arith.cmpi sge, %k, %i : index
      %p = kernel.load %x[%k, %i] if %below : !matrix -> f32
      %q = kernel.load %x[%k, %j] : !matrix -> f32
      %product = arith.mulf %q, %p : f32
      kernel.yield %product : f32
    }
    %new = arith.addf %old, %sum : f32
    kernel.store %new, %y[%i, %j] : f32, !matrix
  }
  scf.for %round = %c0 to %c2 step %c1 {
    kernel.parallel (%i < %columns, %j < %columns) {
      %old = kernel.load %y[%i, %j] : !matrix -> f32
      %new = arith.addf %old, %old : f32
      kernel.store %new, %y[%i, %j] : f32, !matrix
    }
  }
}

func.func @several_loops_in_a_kernel(%x: !matrix) -> !matrix {
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  %y = kernel.alloc %columns, %columns : index, index -> !matrix
  kernel.launch @masked_gram_kernel(%y, %x) : !matrix, !matrix
  return %y : !matrix
}

// The reduction has the shape of a product, but also counts its steps in memory.
kernel.func @stored_factor_kernel(%y: !matrix, %x: !matrix) {
  %two = arith.constant 2.0 : f32
  %rows = kernel.dim %x axis = 0 : !matrix -> index
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  kernel.parallel (%i < %columns, %j < %columns) {
    kernel.store %two, %y[%i, %j] : f32, !matrix
    %sum = kernel.reduce add (%k < %rows) -> f32 {
      %p = kernel.load %x[%k, %i] : !matrix -> f32
      %q = kernel.load %x[%k, %j] : !matrix -> f32
      %product = arith.mulf %p, %q : f32
      %old = kernel.load %y[%i, %j] : !matrix -> f32
      %new = arith.addf %old, %two : f32
      kernel.store %new, %y[%i, %j] : f32, !matrix
      kernel.yield %product : f32
    }
    %counted = kernel.load %y[%i, %j] : !matrix -> f32
    %total = arith.addf %counted, %sum : f32
    kernel.store %total, %y[%i, %j] : f32, !matrix
  }
}

func.func @product_with_effects(%x: !matrix) -> !matrix {
  %columns = kernel.dim %x axis = 1 : !matrix -> index
  %y = kernel.alloc %columns, %columns : index, index -> !matrix
  kernel.launch @stored_factor_kernel(%y, %x) : !matrix, !matrix
  return %y : !matrix
}

// The first three positions write to the result, and the others to a buffer that is dropped.
kernel.func @choice_kernel(%y: !floats, %dropped: !floats, %x: !floats) {
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %n = kernel.dim %x axis = 0 : !floats -> index
  kernel.parallel (%i < %n) {
    kernel.store %zero, %y[%i] : f32, !floats
    %is_early = arith.cmpi slt, %i, %c3 : index
    %to = arith.select %is_early, %y, %dropped : !floats
    %v = kernel.load %x[%i] : !floats -> f32
    kernel.store %v, %to[%i] : f32, !floats
  }
}

func.func @choice_of_buffers(%x: !floats) -> !floats {
  %n = kernel.dim %x axis = 0 : !floats -> index
  %y = kernel.alloc %n : index -> !floats
  %dropped = kernel.alloc %n : index -> !floats
  kernel.launch @choice_kernel(%y, %dropped, %x) : !floats, !floats, !floats
  return %y : !floats
}
