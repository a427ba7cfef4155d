// A small dialect that exercises the public API, and uses nothing else.
#ifndef FERRULE_TEST_TOY_H
#define FERRULE_TEST_TOY_H

#include "ferrule/pass.h"

extern const fr_dialect_def toy_dialect;
extern const fr_param_def toy_num_type;  // !toy.num<32>: an integer of that width
extern const fr_param_def toy_tags_attr; // #toy.tags<any, attributes>
extern const fr_op_table toy_declared_ops;
extern const fr_pass_def toy_lower;

// Registers the dialect, its passes and its pipelines.
fr_status toy_register(void);

#endif
