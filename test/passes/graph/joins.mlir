// RUN: ferrule-opt %s --graph-simplify | FileCheck %s

!one = tensor<1xf32>
!two = tensor<2xf32>
!three = tensor<3xf32>
!all = tensor<10xf32>

// CHECK-LABEL: @a_growing_concat_is_one(
// CHECK-SAME: %[[A:[^:]+]]: tensor<1xf32>, %[[B:[^:]+]]:
// CHECK-NEXT: %[[C:.+]] = graph.sin %[[B]]
// CHECK-NEXT: %[[ALL:.+]] = graph.concat %[[C]], %[[A]], %[[B]] axis = 0
// CHECK-NEXT: return %[[ALL]]
func.func @a_growing_concat_is_one(%a: !one, %b: !one) -> !three {
  %grown = graph.concat %a, %b axis = 0 : !one, !one -> !two
  %last = graph.slice %grown starts = [1], steps = [1] : !two -> !one
  %c = graph.sin %last : !one -> !one
  %all = graph.concat %c, %grown axis = 0 : !one, !two -> !three
  return %all : !three
}

// CHECK-LABEL: @a_concat_with_another_reader_stays(
// CHECK: %[[PAIR:.+]] = graph.concat
// CHECK: graph.concat %[[PAIR]], %{{[^ ]+}} axis
// CHECK: graph.slice %[[PAIR]] starts = [1], steps = [-1]
func.func @a_concat_with_another_reader_stays(%a: !one, %b: !one) -> (!three, !two) {
  %pair = graph.concat %a, %b axis = 0 : !one, !one -> !two
  %all = graph.concat %pair, %a axis = 0 : !two, !one -> !three
  %flipped = graph.slice %pair starts = [1], steps = [-1] : !two -> !two
  return %all, %flipped : !three, !two
}

// CHECK-LABEL: @updates_side_by_side_are_one(
// CHECK-SAME: %[[X:[^:]+]]: tensor<10xf32>, %[[A:[^:]+]]: tensor<1xf32>, %[[B:[^:]+]]:
// CHECK-NEXT: %[[PIECES:.+]] = graph.concat %[[A]], {{.*}}, %[[A]], %[[B]] axis = 0
// CHECK-NEXT: %[[SET:.+]] = graph.update_slice %[[X]], %[[PIECES]] starts = [2]
// CHECK-NEXT: graph.update_slice %[[SET]], %[[B]] starts = [0]
func.func @updates_side_by_side_are_one(%x0: !all, %a: !one, %b: !one) -> !all {
  %x1 = graph.update_slice %x0, %b starts = [9], steps = [1] : !all, !one -> !all
  %x2 = graph.update_slice %x1, %a starts = [8], steps = [1] : !all, !one -> !all
  %x3 = graph.update_slice %x2, %a starts = [7], steps = [1] : !all, !one -> !all
  %x4 = graph.update_slice %x3, %a starts = [6], steps = [1] : !all, !one -> !all
  %x5 = graph.update_slice %x4, %a starts = [5], steps = [1] : !all, !one -> !all
  %x6 = graph.update_slice %x5, %a starts = [4], steps = [1] : !all, !one -> !all
  %x7 = graph.update_slice %x6, %a starts = [3], steps = [1] : !all, !one -> !all
  %x8 = graph.update_slice %x7, %a starts = [2], steps = [1] : !all, !one -> !all
  %x9 = graph.update_slice %x8, %b starts = [0], steps = [1] : !all, !one -> !all
  return %x9 : !all
}
