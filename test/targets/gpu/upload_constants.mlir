// RUN: ferrule-opt %s --gpu-upload-constants | FileCheck %s

!b = !kernel.buffer<2xf32>

// CHECK-LABEL: @main(
// CHECK: kernel.state index = 3
// CHECK: kernel.state index = 4 {{.*}}{kernel.device = 1 : i64}
// CHECK: kernel.constant value = dense<[3.0{{.*}}, 4.0
func.func @main() {
  %earlier = kernel.state index = 3 : !b
  %on_gpu = kernel.constant value = dense<[1.0, 2.0]> : tensor<2xf32> {kernel.device = 1} : !b
  %on_host = kernel.constant value = dense<[3.0, 4.0]> : tensor<2xf32> : !b
  return
}

// CHECK: func.func @init() attributes {kernel.init}
// CHECK: %[[FROM:.+]] = kernel.constant value = dense<[1.0{{.*}}, 2.0
// CHECK: %[[TO:.+]] = kernel.state index = 4
// CHECK: kernel.transfer %[[TO]], %{{.+}}, %[[FROM]], {{.+}} to_device = 1
