// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --gpu-schedule

kernel.func @barrier_without_a_block(%n: index) attributes {kernel.device = 0} {
  kernel.parallel (%i < %n) {
    // expected-error @+1 {{must be inside a kernel.blocks}}
    gpu.barrier
  }
}

// -----

kernel.func @half_scheduled(%n: index) attributes {kernel.device = 0} {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %x < %n, %y < %n, %z < %n) {}
  // expected-error @+1 {{a kernel with a kernel.blocks is scheduled already, and loops with scf}}
  kernel.parallel (%i < %n) {}
}

// -----

kernel.func @load_on_the_host(%x: !kernel.buffer<?xi32>, %n: index) attributes {kernel.device = 0} {
  // expected-error @+1 {{it would run on the host, where a GPU's memory cannot be reached}}
  %v = kernel.load %x[%n] : !kernel.buffer<?xi32> -> i32
  kernel.blocks (%a < %n, %b < %n, %c < %n, %i < %n, %j < %n, %k < %n) {}
}

// -----

kernel.func @branches() attributes {kernel.device = 0} {
  scf.execute_region {
    // expected-error @+1 {{a kernel's control flow must be structured, as in scf}}
    cf.br ^end
  ^end:
    scf.yield
  }
}

// -----

kernel.func @newer_instruction(%n: index) attributes {kernel.device = 0} {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %x < %n, %y < %n, %z < %n) {
    // expected-error @+1 {{sm_80 has no such instruction}}
    kernel.wait_mma pending = 0
  }
}
