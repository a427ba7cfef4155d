// RUN: ferrule-opt %s --split-input-file --verify-diagnostics --gpu-schedule=target=gfx942

kernel.func @dynamic(%n: index) attributes {kernel.device = 0} {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %x < %n, %y < %n, %z < %n) {
    // expected-error @+1 {{all the shared memory of gfx942 is static}}
    %tile = kernel.shared dynamic : !kernel.buffer<64xf32>
  }
}

// -----

kernel.func @asynchronous(%n: index) attributes {kernel.device = 0} {
  kernel.blocks (%a < %n, %b < %n, %c < %n, %x < %n, %y < %n, %z < %n) {
    // expected-error @+1 {{gfx942 has no such instruction}}
    kernel.commit_copies
  }
}
