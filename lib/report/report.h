// One compilation, explained on a self-contained HTML page.
#ifndef FERRULE_REPORT_REPORT_H
#define FERRULE_REPORT_REPORT_H

#include "ferrule/dialect.h"
#include "lib/compiler/hooks.h"

#include <stdio.h>

// Compiles `module` and describes that. `title` names the input. *failure is the compilation's own,
// which the page shows too. The caller frees *html.
fr_status fr_compile_report(MlirModule module, const fr_compile_options *options, const char *title,
                            char **html, size_t *size, fr_status *failure);

// What the page is made from.

typedef struct fr_stage {
  const char *pass; // NULL for the input
  const char *ir;   // the stage before's own pointer, if nothing changed
  size_t op_count;
  double seconds;
} fr_stage;

// A buffer that a kernel takes.
typedef struct fr_kernel_buffer {
  const char *origin, *type, *bytes;
  bool is_written;
} fr_kernel_buffer;

typedef struct fr_kernel_facts {
  size_t number; // its position, by which the page refers to it
  const char *name;
  const struct fr_kernel_facts *same_as; // the kernel whose code it shares, if any
  const char *widths;                    // NULL if they were never chosen
  FR_ARRAY(fr_source_line) lines;        // in order, and distinct
  FR_ARRAY(const char *) ops;            // the names of the graph ops in it
  FR_ARRAY(fr_kernel_buffer) buffers;
  int64_t scratch_bytes, shared_bytes;
} fr_kernel_facts;

// An op or an argument of the graph that was fused.
typedef struct fr_node {
  size_t number;
  MlirOperation op; // null for an argument
  MlirValue value;  // the argument, or the op's first result; may be null
  const char *label;
  FR_ARRAY(fr_kernel_facts *) kernels; // those that compute it; several if it is recomputed
} fr_node;

typedef struct fr_record {
  fr_arena arena;
  FR_ARRAY(fr_stage) stages;
  FR_ARRAY(fr_kernel_facts *) kernels;
  fr_map kernels_by_name;
  MlirOperation graph; // a copy of the module before fusion; null if it never got there
  FR_ARRAY(fr_node *) nodes;
  fr_map nodes_by_key;                  // by op, value and location
  FR_ARRAY(fr_kernel_facts *) launched; // by each launch, before equal kernels are merged
} fr_record;

// kernels.c: each takes the module at that moment.
void fr_record_fusion(fr_record *r, MlirOperation module, const char *fusion_pass);
void fr_record_launches(fr_record *r, MlirOperation module);
void fr_record_merges(fr_record *r, MlirOperation module);
void fr_record_schedules(fr_record *r, MlirOperation module);
void fr_record_widths(fr_record *r, MlirOperation module);

const char *fr_argument_label(fr_record *r, MlirOperation function, size_t index);
const char *fr_op_label(fr_record *r, MlirOperation op);
// The graph op that `op` of the fused copy was made for; NULL if there is none.
fr_node *fr_origin_of(const fr_record *r, MlirOperation op);

// buffers.c: `buffer` is an operand of a launch.
fr_kernel_buffer fr_report_buffer(fr_record *r, MlirValue buffer, bool is_written);

// drawing.c: an <svg> element, which lives in the record's arena.
fr_status fr_draw_graph(fr_record *r, const char **svg);
// Kernels take these in turn, in the drawing and in the text.
const char *fr_kernel_colour(const fr_kernel_facts *kernel);

// page.c. `failure` may be FR_OK.
void fr_write_page(FILE *out, fr_record *r, const char *title, const char *target,
                   fr_status failure);

#endif
