func.func private @unused(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}

func.func @main(%x: f32, %n: index) -> f32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = arith.negf %x : f32
  %end = scf.for %i = %zero to %n step %one iter_args(%a = %start) -> f32 {
    %b = arith.addf %a, %x : f32
    %c = arith.mulf %b, %b : f32
    %d = math.floor %c : f32
    %e = arith.subf %d, %a : f32
    scf.yield %e : f32
  }
  return %end : f32
}
