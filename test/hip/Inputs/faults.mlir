gpu.module @kernels {
  llvm.mlir.global internal @row() {addr_space = 3 : i32, alignment = 4} : !llvm.array<64 x i32>

  // Each thread reads its mirror's element, with no barrier after the writes.
  gpu.func @race(%x: !llvm.ptr<1>, %last: i32) kernel {
    %t = gpu.thread_id x
    %i = arith.index_cast %t : index to i32
    %j = arith.subi %last, %i : i32
    %row = llvm.mlir.addressof @row : !llvm.ptr<3>
    %own = llvm.getelementptr %row[%i] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %mirror = llvm.getelementptr %row[%j] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    llvm.store %i, %own : i32, !llvm.ptr<3>
    %value = llvm.load %mirror : !llvm.ptr<3> -> i32
    %out = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    llvm.store %value, %out : i32, !llvm.ptr<1>
    gpu.return
  }

  gpu.func @diverge(%n: i32) kernel {
    %t = gpu.thread_id x
    %i = arith.index_cast %t : index to i32
    %waits = arith.cmpi slt, %i, %n : i32
    scf.if %waits {
      gpu.barrier
    }
    gpu.return
  }

  // Each thread takes the id of the last lane of its group of `width`, which must fit in a wave.
  gpu.func @broadcast(%x: !llvm.ptr<1>, %width: i32) kernel {
    %one = arith.constant 1 : i32
    %t = gpu.thread_id x
    %i = arith.index_cast %t : index to i32
    %last = arith.subi %width, %one : i32
    %value, %valid = gpu.shuffle idx %i, %last, %width : i32
    %out = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    llvm.store %value, %out : i32, !llvm.ptr<1>
    gpu.return
  }
}
