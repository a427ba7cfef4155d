// cp.async: each thread copies a few bytes from global to shared memory.
#include "lib/sim/instructions/copies.h"

static void run_commit(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_commit_group(warp, in->mode, mask);
}

static void run_wait(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  sim_wait_for_groups(warp, in->mode, mask, (uint32_t)in->offset);
}

static void run_wait_all(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  run_commit(warp, in, mask);
  run_wait(warp, in, mask);
}

bool sim_decode_group(sim_statement *s, sim_queue queue) {
  static sim_handler *const handlers[] = {run_commit, run_wait, run_wait_all};
  int which = sim_take_any(s, queue == SIM_COPIES ? "commit_group wait_group wait_all"
                                                  : "commit_group wait_group");
  if (which < 0)
    return false;
  s->in->mode = queue;
  s->in->run = handlers[which];
  if (s->in->run == run_wait)
    s->in->offset = sim_take_integer(s, 0, INT32_MAX);
  return true;
}

void sim_copy_prefix(sim_warp *warp, uint32_t lane, uint64_t address, uint8_t *bytes,
                     uint32_t count, bool writes) {
  for (uint32_t done = 0, size = 16; done < count; done += size) {
    while (size > count - done)
      size /= 2;
    uint8_t *global = sim_resolve_one(warp, lane, SIM_GLOBAL, address + done, size, writes);
    memcpy(writes ? global : bytes + done, writes ? bytes + done : global, size);
  }
}

enum { TO, FROM, FROM_OFFSET, SOURCE_SIZE };

static void run_copy(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  uint32_t size = in->elements, counts[SIM_LANES], whole = 0;
  sim_operand limit = in->operands[SOURCE_SIZE];
  SIM_EACH_LANE(lane, mask) {
    counts[lane] = limit.bits != 1 ? (uint32_t)sim_row_of(warp, limit)[lane]
                   : sim_predicate_of(warp, limit) >> lane & 1 ? 0
                                                               : size;
    if (counts[lane] > size)
      sim_report(warp, lane, SIM_BAD_INSTRUCTION, "a copy of %u bytes has a source of %u", size,
                 counts[lane]);
    whole |= (uint32_t)(counts[lane] == size) << lane;
  }
  sim_access to, from;
  sim_begin_access(&from, warp, SIM_GLOBAL, in->operands[FROM],
                   (int64_t)*sim_row_of(warp, in->operands[FROM_OFFSET]), whole, size);
  sim_begin_access(&to, warp, SIM_SHARED, in->operands[TO], in->offset, mask, size);
  from.reads = to.writes = to.in_flight = true;
  sim_resolve(warp, &from);
  sim_resolve(warp, &to);
  SIM_EACH_LANE(lane, mask) {
    if (whole >> lane & 1) {
      memcpy(to.bytes[lane], from.bytes[lane], size);
    } else {
      if (counts[lane] && from.addresses[lane] & (size - 1))
        sim_report(warp, lane, SIM_MISALIGNED, "misaligned source of a copy of %u bytes", size);
      memset(to.bytes[lane], 0, size);
      sim_copy_prefix(warp, lane, from.addresses[lane], to.bytes[lane], counts[lane], false);
      warp->block->counters.sectors += counts[lane] > 0;
    }
    sim_add_to_group(warp, lane, SIM_COPIES, (uint32_t)to.addresses[lane], size);
  }
}

static void decode_copy(sim_statement *s) {
  sim_instruction *in = s->in;
  bool bypasses_l1 = sim_take_one(s, "ca cg");
  sim_take_one(s, "shared shared::cta");
  sim_take_one(s, "global");
  sim_take_any(s, "L2::64B L2::128B L2::256B");
  bool has_policy = sim_take(s, "L2::cache_hint");
  in->offset = sim_take_address(s, SIM_SHARED);
  sim_push_constant(s, (uint64_t)sim_take_address(s, SIM_GLOBAL));
  in->elements = (uint16_t)sim_take_integer(s, bypasses_l1 ? 16 : 4, 16);
  if (in->elements & (in->elements - 1))
    sim_invalid(s, "it copies 4, 8 or 16 bytes");
  if (s->arguments.count > 3u + has_policy)
    sim_take_operand(s, sim_next_is_predicate(s) ? SIM_PRED : SIM_B32, SIM_READ);
  else
    sim_push_constant(s, in->elements);
  if (has_policy)
    sim_take_operand(s, SIM_B64, SIM_READ);
  sim_note_access(s, SIM_SHARED, in->elements);
  in->role = SIM_THREAD_COPY;
  in->run = run_copy;
}

static void run_arrive(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  SIM_EACH_LANE(lane, mask) {
    uint64_t address = sim_address_in(warp, in->operands[0], in->offset, lane);
    sim_arrive_after_copies(warp, lane, sim_find_mbarrier(warp, lane, address), in->flags);
  }
}

static void decode_arrive(sim_statement *s) {
  sim_take_one(s, "arrive");
  sim_take_one(s, "b64");
  s->in->flags = sim_take(s, "noinc");
  s->in->offset = sim_take_shared_address(s, sim_take_space(s));
  s->in->run = run_arrive;
}

static void decode_cp(sim_statement *s) {
  sim_require(s, 80, 70);
  sim_take_one(s, "async");
  if (sim_take(s, "bulk"))
    sim_decode_bulk_copy(s);
  else if (sim_take(s, "mbarrier"))
    decode_arrive(s);
  else if (!sim_decode_group(s, SIM_COPIES))
    decode_copy(s);
}

const sim_opcode sim_copy_opcodes[] = {{"cp", decode_cp, 0}, {0}};
