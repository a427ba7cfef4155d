// Shape inference. Each op's row has one rule, which the verifier, the builder and the
// size-binding pass all run.
#ifndef FERRULE_DIALECTS_GRAPH_INFERENCE_H
#define FERRULE_DIALECTS_GRAPH_INFERENCE_H

#include "dialects/graph/facts.h"
#include "dialects/graph/types.h"

typedef struct fr_inference fr_inference;

// The `data` of each row of the dialect; elementwise rows extend it.
typedef struct fr_graph_op {
  // Turns `out` from the declared shapes into the inferred ones, or calls fr_reject.
  bool (*infer)(fr_inference *inf);
  unsigned accepts; // the dtype kinds of the first operand; 0 for all
  bool elementwise;
  bool changes_device; // its operands and results need not be on one device
} fr_graph_op;

typedef enum fr_relation { FR_IS_EQUAL, FR_IS_AT_MOST } fr_relation;

// What must hold at run time. In `message`, {0} and {1} stand for the two sides.
typedef struct fr_requirement {
  fr_size lhs;
  fr_relation relation;
  fr_size rhs;
  fr_code code; // FR_CODE_SHAPE or FR_CODE_INDEX
  const char *message;
} fr_requirement;

struct fr_inference {
  // The caller may set these.
  fr_facts *facts; // spares requirements that follow from earlier checks
  void (*on_requirement)(fr_inference *inf, const fr_requirement *requirement);
  void *data;

  // What a rule reads and writes.
  MlirContext context;
  const fr_op_def *def;
  MlirOperation op; // null while it is being built, when `attrs` stands in
  fr_attrs attrs;
  const fr_shape *in;
  size_t in_count;
  fr_shape *out;
  size_t out_count;
  bool exact; // no operand has a bare `?`, so an unknown size means an overflow

  // The outcome.
  size_t unproven; // how many requirements are left for run time
  fr_code code;
  const char *problem; // lives as long as the context
};

// The row named `name`, without the dialect's prefix; NULL if there is none.
const fr_op_def *fr_graph_op_named(const char *name);
// The row of `op` if it is of the graph dialect, else NULL.
const fr_op_def *fr_graph_op_of(MlirOperation op);

// Runs the rule of an existing op. With `retype`, gives its results their inferred types.
bool fr_graph_infer(fr_inference *inf, MlirOperation op, bool retype);
// The verifier of every row.
bool fr_graph_verify(MlirOperation op);

typedef struct fr_graph_spec {
  fr_values operands;
  fr_attrs attrs;
  // As in IR, where `?` is inferred. NULL infers all; ops that read their sizes from the result
  // type need it.
  const fr_shape *results;
  size_t result_count; // only for ops that may have several
  bool only_if_proven; // fails rather than leave a requirement for run time
} fr_graph_spec;

// Builds graph.`name`, or gives a null op and builds nothing. `inf` may be NULL.
MlirOperation fr_graph_build(fr_builder *b, const char *name, fr_graph_spec spec,
                             fr_inference *inf);
// Replaces `op` by graph.`name` with the same result type, if that needs no new check.
bool fr_graph_rebuild(fr_builder *b, MlirOperation op, const char *name, fr_values operands,
                      fr_attrs attrs);

// For rules. Those that return bool give false once they have rejected the op.

bool fr_reject(fr_inference *inf, fr_code code, const char *format, ...) FR_PRINTF(3, 4);
MlirAttribute fr_infer_attr(const fr_inference *inf, const char *name);
// Reads an attribute of exactly `count` known sizes.
bool fr_infer_sizes(fr_inference *inf, const char *name, size_t count, fr_size *out);
// Reads the attribute `axis`, an axis of the first operand.
bool fr_infer_axis(fr_inference *inf, size_t *out);
// Operands `first` and later have one dtype.
bool fr_infer_same_dtype(fr_inference *inf, size_t first);

bool fr_infer_proven_le(fr_inference *inf, fr_size x, fr_size y);
// These reject what is provably false, and hand what is unproven to `on_requirement`. In the
// message, {0} and {1} stand for the two sizes.
bool fr_require(fr_inference *inf, const fr_requirement *requirement);
bool fr_require_le(fr_inference *inf, fr_code code, fr_size x, fr_size y, const char *format, ...)
    FR_PRINTF(5, 6);
// *x becomes the simpler of the two.
bool fr_require_equal(fr_inference *inf, fr_size *x, fr_size y, const char *format, ...)
    FR_PRINTF(4, 5);
// `value` may become the new value of the mutable `target`.
bool fr_require_same_type(fr_inference *inf, const fr_shape *value, const fr_shape *target);
// The result's declared sizes are given and not negative.
bool fr_require_declared_sizes(fr_inference *inf, const fr_shape *result);
// Broadcasts the sizes of `shape` and `other` together, into `shape`.
bool fr_broadcast_with(fr_inference *inf, fr_shape *shape, const fr_shape *other);
// Only `from` stretches.
bool fr_broadcast_to(fr_inference *inf, const fr_shape *from, fr_shape *to);

// A check's message with its placeholders filled in; NULL if it has a stray brace.
const char *fr_fill_message(MlirContext context, const char *message, fr_size lhs, fr_size rhs);
// A graph.check, whose message starts with `subject` and ends with the relation.
MlirOperation fr_emit_check(fr_builder *b, const char *subject, const fr_requirement *requirement);
void fr_facts_add_requirement(fr_facts *facts, const fr_requirement *requirement);

#endif
