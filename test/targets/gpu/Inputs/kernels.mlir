// Kernels as outlining leaves them, beside host code.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global internal @tile() {addr_space = 3 : i32, alignment = 16} : !llvm.array<256 x f32>

    gpu.func @axpy(%x: !llvm.ptr<1>, %n: i32, %y: !llvm.ptr<1>, %a: f32) kernel
        attributes {known_block_size = array<i32: 128, 1, 1>} {
      %t = gpu.thread_id x
      %i = arith.index_cast %t : index to i32
      %inside = arith.cmpi slt, %i, %n : i32
      scf.if %inside {
        %px = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<4xf32>
        %py = llvm.getelementptr %y[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<4xf32>
        %vx = llvm.load %px {alignment = 16} : !llvm.ptr<1> -> vector<4xf32> loc("net.py":7:3)
        %vy = llvm.load %py {alignment = 16} : !llvm.ptr<1> -> vector<4xf32> loc("net.py":7:3)
        %va = vector.broadcast %a : f32 to vector<4xf32>
        %product = arith.mulf %va, %vx fastmath<contract> : vector<4xf32>
        %sum = arith.addf %product, %vy fastmath<contract> : vector<4xf32>
        llvm.store %sum, %py {alignment = 16} : vector<4xf32>, !llvm.ptr<1>
            loc(callsite("my \"caf\C3\A9\"\\100%\0A.py":9:5 at "net.py":20:1))
      }
      gpu.return
    }

    gpu.func @narrow(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>) kernel {
      %bits = llvm.load %x {alignment = 16} : !llvm.ptr<1> -> vector<8xi16>
      %half = arith.bitcast %bits : vector<8xi16> to vector<8xbf16>
      %wide = arith.extf %half : vector<8xbf16> to vector<8xf32>
      %square = arith.mulf %wide, %wide : vector<8xf32>
      %sum = arith.addf %square, %wide : vector<8xf32>
      %rounded = arith.truncf %sum : vector<8xf32> to vector<8xbf16>
      %out = arith.bitcast %rounded : vector<8xbf16> to vector<8xi16>
      llvm.store %out, %y {alignment = 16} : vector<8xi16>, !llvm.ptr<1>
      gpu.return
    }

    // Adds each element to its neighbour's, and reverses the block.
    gpu.func @exchange(%x: !llvm.ptr<1>) kernel
        attributes {known_block_size = array<i32: 256, 1, 1>} {
      %one = arith.constant 1 : i32
      %width = arith.constant 32 : i32
      %last = arith.constant 255 : i32
      %t = gpu.thread_id x
      %i = arith.index_cast %t : index to i32
      %p = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
      %own = llvm.load %p {alignment = 4} : !llvm.ptr<1> -> f32
      %other, %valid = gpu.shuffle xor %own, %one, %width : f32
      %sum = arith.addf %own, %other : f32
      %shared = llvm.mlir.addressof @tile : !llvm.ptr<3>
      %tile = llvm.addrspacecast %shared : !llvm.ptr<3> to !llvm.ptr
      %to = llvm.getelementptr %tile[%i] : (!llvm.ptr, i32) -> !llvm.ptr, f32
      llvm.store %sum, %to {alignment = 4} : f32, !llvm.ptr
      gpu.barrier
      %j = arith.subi %last, %i : i32
      %from = llvm.getelementptr %tile[%j] : (!llvm.ptr, i32) -> !llvm.ptr, f32
      %value = llvm.load %from {alignment = 4} : !llvm.ptr -> f32
      llvm.store %value, %p {alignment = 4} : f32, !llvm.ptr<1>
      gpu.return
    }

    // Reverses eight elements through a thread's own array.
    gpu.func @scratch(%x: !llvm.ptr<1>) kernel {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %seven = arith.constant 7 : i32
      %eight = arith.constant 8 : i32
      %array = llvm.alloca %eight x f32 {alignment = 16} : (i32) -> !llvm.ptr
      scf.for %i = %zero to %eight step %one : i32 {
        %from = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
        %to = llvm.getelementptr %array[%i] : (!llvm.ptr, i32) -> !llvm.ptr, f32
        %value = llvm.load %from {alignment = 4} : !llvm.ptr<1> -> f32
        llvm.store %value, %to {alignment = 4} : f32, !llvm.ptr
      }
      scf.for %i = %zero to %eight step %one : i32 {
        %j = arith.subi %seven, %i : i32
        %from = llvm.getelementptr %array[%j] : (!llvm.ptr, i32) -> !llvm.ptr, f32
        %to = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
        %value = llvm.load %from {alignment = 4} : !llvm.ptr -> f32
        llvm.store %value, %to {alignment = 4} : f32, !llvm.ptr<1>
      }
      gpu.return
    }

    // Gathers the lanes whose index is below `n`. The first thread with another records its id + 1.
    gpu.func @lookup(%global: !llvm.ptr<1>, %n: i32, %indices: !llvm.ptr<1>, %failure: !llvm.ptr<1>)
        kernel {
      %none = arith.constant dense<0.0> : vector<4xf32>
      %zero = arith.constant 0 : i64
      %one = arith.constant 1 : i64
      %t = gpu.thread_id x
      %i = arith.index_cast %t : index to i64
      %table = llvm.addrspacecast %global : !llvm.ptr<1> to !llvm.ptr
      %own = llvm.getelementptr %indices[%i] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, vector<4xi32>
      %at = llvm.load %own {alignment = 16} : !llvm.ptr<1> -> vector<4xi32>
      %limit = vector.broadcast %n : i32 to vector<4xi32>
      %inside = arith.cmpi ult, %at, %limit : vector<4xi32>
      %pointers = llvm.getelementptr %table[%at]
          : (!llvm.ptr, vector<4xi32>) -> vector<4x!llvm.ptr>, f32
      %found = llvm.intr.masked.gather %pointers, %inside, %none {alignment = 4 : i32}
          : (vector<4x!llvm.ptr>, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
      llvm.intr.masked.store %found, %own, %inside {alignment = 16 : i32}
          : vector<4xf32>, vector<4xi1> into !llvm.ptr<1>
      %all = vector.reduction <and>, %inside : vector<4xi1> into i1
      scf.if %all {
      } else {
        %id = arith.addi %i, %one : i64
        %old = llvm.cmpxchg %failure, %zero, %id monotonic monotonic : !llvm.ptr<1>, i64
      }
      gpu.return
    }
  }

  func.func @host(%x: f32) -> f32 {
    %root = math.sqrt %x : f32
    return %root : f32
  }
}
