// RUN: rm -f %t.fer && ferrule-compile %s --report %t.html -o %t.fer && test -s %t.fer
// RUN: FileCheck %s --check-prefixes=CHECK,CPU < %t.html
// RUN: %python %S/Inputs/read_report.py %t.html | FileCheck %s --check-prefix=DRAWING
// RUN: ferrule-compile %s --report - --target sm_86 | FileCheck %s --check-prefixes=CHECK,GPU

// CHECK: <article id="kernel-0">{{.*}}>sum_0</h3>
// CHECK: Ops<dd>exp, sum<dt>
// CHECK-SAME: report.mlir:[[@LINE+29]]<td><code>%e = graph.exp %x : !rows -&gt; !rows</code>
// CHECK-SAME: report.mlir:[[@LINE+29]]<td><code>%s = graph.sum
// CPU: Widths<dd>64 bits
// GPU: Widths<dd>32 bits if
// CHECK: writes<td>result 0{{.*}}float32[n]{{.*}}4 * n
// CHECK: reads<td>argument &lt;/table&gt;&lt;script&gt; &amp;amp; &quot;\{{.*}}float32[n, 512]{{.*}}2048 * n
// CHECK: >sum_1</h3>
// CHECK: the same as <a href="#kernel-0">sum_0</a>
// CHECK: >add_2</h3>
// CHECK: reads<td>weight bias{{.*}}float32[512]{{.*}}2048
// CHECK: <code>input</code>
// CHECK: = graph.reshape
// CHECK: <code>graph-inline</code> <span class=dim>no change
// CHECK: <code>graph-fuse{
// CHECK: kernel.func @sum_0
// CHECK: <code>cpu-return-on-failure</code>

// DRAWING: kernel-0 sum_0: exp sum
// DRAWING: kernel-1 sum_1: exp sum
// DRAWING: kernel-2 add_2: add reshape
// DRAWING: outside: argument </table><script> &amp; "\ argument 1 return weight bias

!rows = tensor<?x512xf32, #graph.sizes<n, 512>>
!sums = tensor<?xf32, #graph.sizes<n>>
!others = tensor<?x512xf32, #graph.sizes<m, 512>>
!more = tensor<?xf32, #graph.sizes<m>>

func.func @main(%x: !rows {graph.name = "</table><script> &amp; \"\\"}, %y: !others)
    -> (!sums, !more, !rows) {
  %e = graph.exp %x : !rows -> !rows
  %s = graph.sum %e axes = [1] : !rows -> !sums
  %f = graph.exp %y : !others -> !others
  %t = graph.sum %f axes = [1] : !others -> !more
  %bias = graph.weight name = "bias" : tensor<512xf32>
  %row = graph.reshape %bias : tensor<512xf32> -> tensor<1x512xf32>
  %z = graph.add %x, %row : !rows, tensor<1x512xf32> -> !rows
  return %s, %t, %z : !sums, !more, !rows
}
