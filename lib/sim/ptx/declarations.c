// Declarations of registers, variables and parameters.
#include "lib/sim/instructions/floats.h"
#include "lib/sim/ptx/parser.h"

#include <string.h>

enum { MOST_FRAME_BYTES = 512 << 10, MOST_SHARED_BYTES = 1 << 20, MOST_ALIGNMENT = 1 << 16 };
#define MOST_GLOBAL_BYTES (UINT64_C(1) << 40)

static const struct {
  const char *name;
  sim_type type;
} types[] = {
    {"b32", {SIM_BITS, 32, 0, false}},           {"b64", {SIM_BITS, 64, 0, false}},
    {"b16", {SIM_BITS, 16, 0, false}},           {"b8", {SIM_BITS, 8, 0, false}},
    {"b128", {SIM_BITS, 128, 0, false}},         {"pred", {SIM_PREDICATE, 1, 0, false}},
    {"u32", {SIM_UNSIGNED, 32, 0, false}},       {"u64", {SIM_UNSIGNED, 64, 0, false}},
    {"u16", {SIM_UNSIGNED, 16, 0, false}},       {"u8", {SIM_UNSIGNED, 8, 0, false}},
    {"s32", {SIM_SIGNED, 32, 0, false}},         {"s64", {SIM_SIGNED, 64, 0, false}},
    {"s16", {SIM_SIGNED, 16, 0, false}},         {"s8", {SIM_SIGNED, 8, 0, false}},
    {"u16x2", {SIM_UNSIGNED, 32, 0, true}},      {"s16x2", {SIM_SIGNED, 32, 0, true}},
    {"f32", {SIM_FLOAT, 32, SIM_F32, false}},    {"f64", {SIM_FLOAT, 64, SIM_F64, false}},
    {"f16", {SIM_FLOAT, 16, SIM_F16, false}},    {"bf16", {SIM_FLOAT, 16, SIM_BF16, false}},
    {"f16x2", {SIM_FLOAT, 32, SIM_F16, true}},   {"bf16x2", {SIM_FLOAT, 32, SIM_BF16, true}},
    {"f32x2", {SIM_FLOAT, 64, SIM_F32, true}},   {"tf32", {SIM_FLOAT, 32, SIM_TF32, false}},
    {"e4m3x2", {SIM_FLOAT, 16, SIM_E4M3, true}}, {"e5m2x2", {SIM_FLOAT, 16, SIM_E5M2, true}},
};

bool sim_type_named(const char *name, sim_type *type) {
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (!strcmp(types[i].name, name)) {
      *type = types[i].type;
      return true;
    }
  return false;
}

uint64_t sim_literal_as(sim_parser *p, sim_literal literal, sim_type type) {
  if (type.kind == SIM_PREDICATE && !literal.float_bits)
    return literal.value ? SIM_ALL_LANES : 0;
  if (!literal.float_bits || (literal.float_bits == type.bits && !(type.kind & SIM_INTEGER)))
    return literal.value;
  if (type.kind != SIM_FLOAT || type.pair)
    sim_reject(p, "a float is given where an integer is needed");
  double value = sim_float_value(literal.value, literal.float_bits == 32 ? SIM_F32 : SIM_F64);
  return sim_round(value, type.format, SIM_NEAREST_EVEN);
}

// What the names in one declaration have in common.
typedef struct element {
  sim_type type;
  uint32_t size, alignment;
} element;

static uint32_t parse_alignment(sim_parser *p) {
  uint32_t alignment = (uint32_t)sim_expect_count(p, MOST_ALIGNMENT);
  if (!alignment || alignment & (alignment - 1))
    sim_reject(p, "an alignment must be a power of two");
  return alignment;
}

static element parse_element(sim_parser *p) {
  element e = {.alignment = sim_accept(p, ".align") ? parse_alignment(p) : 1};
  uint32_t count = sim_accept(p, ".v2") ? 2 : sim_accept(p, ".v4") ? 4 : 1;
  if (p->token.kind != SIM_DIRECTIVE || !sim_type_named(p->token.text, &e.type) ||
      e.type.kind == SIM_PREDICATE)
    sim_expected(p, "the type of a variable");
  sim_advance(p);
  e.size = count * e.type.bits / 8;
  if (e.alignment < e.size)
    e.alignment = e.size;
  return e;
}

// The bytes of the whole array, or 0 if the first extent is left out.
static uint64_t parse_size(sim_parser *p, element e, uint64_t most) {
  uint64_t size = e.size;
  while (sim_accept(p, "[")) {
    uint64_t extent = sim_at(p, "]") ? 0 : sim_expect_count(p, most);
    if (extent && size > most / extent)
      sim_reject(p, "an array is too large for its state space");
    size *= extent;
    sim_expect(p, "]");
  }
  return size;
}

static void parse_registers(sim_parser *p) {
  sim_type type;
  if (p->token.kind != SIM_DIRECTIVE || !sim_type_named(p->token.text, &type))
    sim_expected(p, "the type of a register");
  sim_advance(p);
  do {
    sim_name *name = sim_expect_word(p);
    bool family = sim_accept(p, "<");
    sim_symbol symbol = {.kind = SIM_REGISTER_SYMBOL, .count = 1};
    if (family) {
      symbol.count = (uint32_t)sim_expect_count(p, INT32_MAX);
      sim_expect(p, ">");
    }
    symbol.operand = sim_new_registers(p, symbol.count, type.bits);
    // The upper halves of 128-bit registers follow the lower ones.
    if (type.bits == 128)
      sim_new_registers(p, symbol.count, type.bits);
    sim_declare(p, family ? &name->family : &name->symbol, name->text, symbol);
  } while (sim_accept(p, ","));
}

static sim_slot place(sim_parser *p, uint32_t *end, element e) {
  uint32_t size = (uint32_t)parse_size(p, e, MOST_FRAME_BYTES);
  sim_slot slot = {.offset = (*end + e.alignment - 1) & -e.alignment, .size = size};
  if ((*end = slot.offset + size) > MOST_FRAME_BYTES)
    sim_reject(p, "a thread may have %d bytes of local memory at most", MOST_FRAME_BYTES);
  return slot;
}

static sim_slot declare_in_frame(sim_parser *p, sim_name *name, element e, sim_space space) {
  sim_symbol symbol = {.kind = SIM_VARIABLE_SYMBOL, .space = space};
  symbol.slot = place(p, &p->function->frame_size, e);
  symbol.operand = sim_new_registers(p, 1, 64);
  symbol.slot.address_register = symbol.operand.index;
  FR_PUSH(&p->program->arena, p->function->frame_slots, symbol.slot);
  return sim_declare(p, &name->symbol, name->text, symbol)->slot;
}

static sim_slot declare_kernel_parameter(sim_parser *p, sim_name *name, element e) {
  sim_symbol symbol = {.kind = SIM_VARIABLE_SYMBOL, .space = SIM_PARAM};
  symbol.slot = place(p, &p->function->parameter_bytes, e);
  p->function->is_overaligned |= e.alignment > 16;
  symbol.operand = sim_constant_operand(p, SIM_PARAM_BASE + symbol.slot.offset);
  return sim_declare(p, &name->symbol, name->text, symbol)->slot;
}

void sim_parse_parameters(sim_parser *p, sim_slots *slots) {
  if (!sim_accept(p, "(") || sim_accept(p, ")"))
    return;
  do {
    sim_expect(p, ".param");
    element e = parse_element(p);
    if (sim_accept(p, ".ptr")) {
      (void)(sim_accept(p, ".global") || sim_accept(p, ".shared") || sim_accept(p, ".const") ||
             sim_accept(p, ".local"));
      if (sim_accept(p, ".align"))
        parse_alignment(p);
    }
    sim_name *name = sim_expect_word(p);
    sim_slot slot = p->function->is_kernel ? declare_kernel_parameter(p, name, e)
                                           : declare_in_frame(p, name, e, SIM_PARAM);
    FR_PUSH(&p->program->arena, *slots, slot);
  } while (sim_accept(p, ","));
  sim_expect(p, ")");
}

static void declare_shared(sim_parser *p, sim_name *name, element e, bool external) {
  sim_program *program = p->program;
  sim_shared_variable variable = {fr_arena_format(&program->arena, "%s", name->text),
                                  (uint32_t)parse_size(p, e, MOST_SHARED_BYTES), e.alignment,
                                  external};
  if (external && variable.size)
    sim_reject(p, "the external variable '%s' is not defined", name->text);
  if (!external && !variable.size)
    sim_reject(p, "the shared variable '%s' has no size", name->text);
  sim_symbol symbol = {.kind = SIM_VARIABLE_SYMBOL, .space = SIM_SHARED};
  symbol.operand = (sim_operand){(uint32_t)program->shared.count, SIM_SHARED_ADDRESSES, 64, false};
  FR_PUSH(&program->arena, program->shared, variable);
  sim_declare(p, &name->symbol, name->text, symbol);
}

// name, generic(name), or either plus an offset.
static uint64_t parse_initial_address(sim_parser *p) {
  bool generic = sim_accept(p, "generic");
  if (generic)
    sim_expect(p, "(");
  const sim_name *name = sim_expect_word(p);
  sim_symbol symbol;
  if (!sim_look_up(p, name, &symbol) ||
      (symbol.kind != SIM_FUNCTION_SYMBOL && symbol.operand.bank != SIM_CONSTANTS))
    sim_reject(p, "'%s' has no fixed address", name->text);
  uint32_t index = sim_address_of(p, &symbol).index;
  uint64_t address = p->program->constants.items[index].row[0];
  if (generic)
    sim_expect(p, ")");
  return sim_accept(p, "+") || sim_at(p, "-") ? address + sim_expect_literal(p).value : address;
}

static uint64_t parse_initial_value(sim_parser *p, sim_type type) {
  if (p->token.kind == SIM_WORD)
    return parse_initial_address(p);
  sim_literal literal = sim_expect_literal(p);
  if (!sim_accept(p, "("))
    return sim_literal_as(p, literal, type);
  // 0xFF00(address) is one byte of the address.
  uint64_t address = parse_initial_address(p);
  sim_expect(p, ")");
  return literal.value ? (address & literal.value) >> __builtin_ctzll(literal.value) : 0;
}

typedef FR_ARRAY(uint64_t) initial_values;

static initial_values parse_initialiser(sim_parser *p, sim_type type) {
  initial_values values = {0};
  size_t depth = 0;
  do {
    while (sim_accept(p, "{"))
      depth++;
    uint64_t value = parse_initial_value(p, type);
    FR_PUSH(&p->scratch, values, value);
    while (depth && sim_accept(p, "}"))
      depth--;
  } while (depth && sim_accept(p, ","));
  if (depth)
    sim_expected(p, "'}'");
  return values;
}

static sim_allocation *allocate_global(sim_parser *p, sim_name *name, uint64_t size,
                                       sim_space space) {
  p->global_bytes += size;
  sim_allocation *allocation =
      p->global_bytes <= p->target->free_bytes ? sim_allocate(p->target->device, size) : NULL;
  if (!allocation) {
    p->result = SIM_NO_ROOM;
    sim_reject(p, "the device has no room for '%s'", name->text);
  }
  allocation->in_module = true;
  allocation->read_only = space == SIM_CONST;
  sim_mark_written(allocation, 0, size);
  fr_arena *arena = &p->program->arena;
  FR_PUSH(arena, p->program->globals,
          (sim_global_variable){fr_arena_format(arena, "%s", name->text), allocation});
  sim_symbol symbol = {.kind = SIM_VARIABLE_SYMBOL, .space = space};
  symbol.operand = sim_constant_operand(p, allocation->address);
  sim_declare(p, &name->symbol, name->text, symbol);
  return allocation;
}

static void declare_global(sim_parser *p, sim_name *name, element e, sim_space space) {
  uint64_t size = parse_size(p, e, MOST_GLOBAL_BYTES), width = e.type.bits / 8;
  // A variable of known size comes first, since its value may hold its address.
  sim_allocation *allocation = size ? allocate_global(p, name, size, space) : NULL;
  initial_values values = sim_accept(p, "=") ? parse_initialiser(p, e.type) : (initial_values){0};
  if (!allocation)
    allocation = allocate_global(p, name, values.count * width, space);
  if (values.count * width > allocation->size)
    sim_reject(p, "'%s' has more initial values than elements", name->text);
  for (size_t i = 0; i < values.count; i++)
    memcpy(allocation->data + i * width, &values.items[i], width < 8 ? width : 8);
}

bool sim_parse_variables(sim_parser *p, bool external) {
  if (p->function && sim_accept(p, ".reg")) {
    parse_registers(p);
    sim_expect(p, ";");
    return true;
  }
  sim_space space = sim_accept(p, ".global")                 ? SIM_GLOBAL
                    : sim_accept(p, ".const")                ? SIM_CONST
                    : sim_accept(p, ".shared")               ? SIM_SHARED
                    : p->function && sim_accept(p, ".local") ? SIM_LOCAL
                    : p->function && sim_accept(p, ".param") ? SIM_PARAM
                                                             : SIM_GENERIC;
  if (space == SIM_GENERIC)
    return false;
  element e = parse_element(p);
  do {
    sim_name *name = sim_expect_word(p);
    if (space == SIM_SHARED)
      declare_shared(p, name, e, external);
    else if (external)
      sim_reject(p, "the external variable '%s' is not defined", name->text);
    else if (space == SIM_LOCAL || space == SIM_PARAM)
      declare_in_frame(p, name, e, space);
    else
      declare_global(p, name, e, space);
  } while (sim_accept(p, ","));
  sim_expect(p, ";");
  return true;
}
