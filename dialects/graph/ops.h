// What the files that define the dialect's rows share.
#ifndef FERRULE_DIALECTS_GRAPH_OPS_H
#define FERRULE_DIALECTS_GRAPH_OPS_H

#include "dialects/graph/inference.h"

extern const fr_op_table fr_elementwise_ops, fr_reduction_ops, fr_view_ops, fr_indexing_ops,
    fr_source_ops, fr_control_ops, fr_window_ops, fr_sorting_ops, fr_custom_ops;

// The part of a row that all have: FR_GRAPH_RULE(infer_matmul, .accepts = FR_KIND_NUMBER).
#define FR_GRAPH_RULE(...)                                                                         \
  .verify = fr_graph_verify, .data = &(const fr_graph_op) { .infer = __VA_ARGS__ }

// Whether `op` and its operands' definers may be rewritten: their types are canonical and have no
// bare `?`, so that equal types mean equal sizes.
bool fr_graph_is_bound(MlirOperation op);
// `value`, if it has the type of the result of `op` and that has no bare `?`; else no fold.
fr_folded fr_fold_to(MlirOperation op, MlirValue value);

// Syntax, for rows with sizes among their attributes (syntax.c).
bool fr_parse_slice(fr_parser *parser);
void fr_print_slice(fr_printer *printer, MlirOperation op);
bool fr_parse_pad(fr_parser *parser);
void fr_print_pad(fr_printer *printer, MlirOperation op);
bool fr_parse_size(fr_parser *parser);
void fr_print_size(fr_printer *printer, MlirOperation op);
bool fr_parse_check(fr_parser *parser);
void fr_print_check(fr_printer *printer, MlirOperation op);
bool fr_parse_constant(fr_parser *parser);
void fr_print_constant(fr_printer *printer, MlirOperation op);

// Folds and canonical forms of views (view_folds.c).
fr_folded fr_fold_reshape(MlirOperation op, const MlirAttribute *constants);
fr_folded fr_fold_broadcast(MlirOperation op, const MlirAttribute *constants);
fr_folded fr_fold_transpose(MlirOperation op, const MlirAttribute *constants);
fr_folded fr_fold_slice(MlirOperation op, const MlirAttribute *constants);
fr_folded fr_fold_update_slice(MlirOperation op, const MlirAttribute *constants);
fr_folded fr_fold_concat(MlirOperation op, const MlirAttribute *constants);
fr_folded fr_fold_pad(MlirOperation op, const MlirAttribute *constants);
bool fr_simplify_reshape(fr_builder *b, MlirOperation op);
bool fr_simplify_broadcast(fr_builder *b, MlirOperation op);
bool fr_simplify_transpose(fr_builder *b, MlirOperation op);
bool fr_simplify_slice(fr_builder *b, MlirOperation op);
bool fr_simplify_concat(fr_builder *b, MlirOperation op);

#endif
