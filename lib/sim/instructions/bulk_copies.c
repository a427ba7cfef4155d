// cp.async.bulk: one thread starts the copy of a range, or of a box of a tensor, between global and
// shared memory.
#include "lib/sim/instructions/copies.h"
#include "lib/sim/machine/tensor_map.h"

enum { PIECE = 16, SECTOR = 32, BOX_ALIGNMENT = 128 };

// Where each address is among the operands. Its offset is the operand after it. The
// coordinates follow the global one.
typedef struct bulk_copy {
  bool stores;
  unsigned rank; // 0 for a plain range
  size_t shared, global, size, barrier;
} bulk_copy;

typedef struct transfer {
  sim_warp *warp;
  uint32_t lane;
  bool stores;
  uint64_t last_sector;
} transfer;

static uint64_t value_at(const transfer *t, size_t operand) {
  return sim_row_of(t->warp, t->warp->current->operands[operand])[t->lane];
}

static uint64_t address_at(const transfer *t, size_t operand) {
  return sim_address_in(t->warp, t->warp->current->operands[operand],
                        (int64_t)value_at(t, operand + 1), t->lane);
}

// Only the first `count` bytes of the piece exist in global memory.
static void move_piece(transfer *t, uint8_t *shared, uint64_t global, uint32_t count) {
  sim_copy_prefix(t->warp, t->lane, global, shared, count, t->stores);
  if (count && global / SECTOR != t->last_sector) {
    t->last_sector = global / SECTOR;
    t->warp->block->counters.sectors++;
    t->warp->block->counters.ideal_sectors++;
  }
}

static void claim_shared(const transfer *t, uint64_t address, uint64_t size, uint32_t alignment) {
  if (address % alignment || !size || size % PIECE || size > UINT32_MAX)
    sim_report(
        t->warp, t->lane, SIM_MISALIGNED,
        "misaligned bulk copy of %llu bytes at %s: it needs an address that is a multiple of "
        "%u, and whole pieces of 16 bytes",
        (unsigned long long)size, sim_shared_place(t->warp->block, address).text, alignment);
  sim_start_flight(t->warp, t->lane, address, (uint32_t)size, !t->stores);
}

static uint32_t copy_range(transfer *t, const bulk_copy *copy, uint64_t shared) {
  uint64_t global = address_at(t, copy->global);
  uint32_t size = (uint32_t)value_at(t, copy->size);
  claim_shared(t, shared, size, PIECE);
  for (uint32_t done = 0; done < size; done += PIECE)
    move_piece(t, t->warp->block->shared + shared + done, global + done, PIECE);
  return size;
}

static sim_tensor_map read_map(const transfer *t, const bulk_copy *copy) {
  uint64_t address = address_at(t, copy->global);
  if (address % SIM_TENSOR_MAP_ALIGNMENT ||
      (address < SIM_GLOBAL_BASE && address - SIM_PARAM_BASE >= SIM_WINDOW_SIZE))
    sim_report(
        t->warp, t->lane, SIM_BAD_INSTRUCTION,
        "a tensor map must be aligned to 64 bytes, and in a kernel's parameters or in global "
        "or constant memory");
  sim_tensor_map map;
  for (uint32_t done = 0; done < sizeof map; done += PIECE)
    memcpy((uint8_t *)&map + done,
           sim_resolve_one(t->warp, t->lane, SIM_GENERIC, address + done, PIECE, false), PIECE);
  if (map.checksum != sim_tensor_map_checksum(&map) || map.rank != copy->rank)
    sim_report(t->warp, t->lane, SIM_BAD_INSTRUCTION,
               "the tensor map is not one of rank %u from cuTensorMapEncodeTiled", copy->rank);
  return map;
}

// The address of the piece that starts at the box's `index`th element, and how many of its bytes
// are in bounds.
static uint32_t locate(const transfer *t, const bulk_copy *copy, const sim_tensor_map *map,
                       uint64_t index, uint64_t *address) {
  uint64_t count = PIECE;
  *address = map->address;
  for (unsigned axis = 0; axis < map->rank; index /= map->box[axis++]) {
    int64_t at = (int32_t)value_at(t, copy->global + 2 + axis) +
                 (int64_t)(index % map->box[axis] * map->steps[axis]);
    if (at < 0 && t->stores)
      sim_report(t->warp, t->lane, SIM_BAD_INSTRUCTION, "a stored box has a negative coordinate");
    if (at < 0 || at > map->last[axis])
      return 0;
    uint64_t left = (uint64_t)(map->last[axis] - at + 1) * map->element_bytes;
    count = !axis && left < count ? left : count;
    *address += (uint64_t)at * map->strides[axis];
  }
  return (uint32_t)count;
}

static uint32_t copy_box(transfer *t, const bulk_copy *copy, uint64_t shared) {
  sim_tensor_map map = read_map(t, copy);
  uint64_t size = map.element_bytes;
  for (unsigned axis = 0; axis < map.rank; axis++)
    size *= map.box[axis];
  if (value_at(t, copy->global + 2) * map.element_bytes % PIECE)
    sim_report(t->warp, t->lane, SIM_BAD_INSTRUCTION,
               "a box must start at a multiple of 16 bytes along its first axis");
  claim_shared(t, shared, size, BOX_ALIGNMENT);
  for (uint64_t done = 0; done < size; done += PIECE) {
    uint8_t *piece = t->warp->block->shared + sim_swizzle(shared + done, map.swizzle_bytes);
    if (!t->stores)
      memset(piece, 0, PIECE);
    uint64_t global;
    uint32_t count = locate(t, copy, &map, done / map.element_bytes, &global);
    move_piece(t, piece, global, count);
  }
  return (uint32_t)size;
}

static void run_bulk_copy(sim_warp *warp, const sim_instruction *in, uint32_t mask) {
  const bulk_copy *copy = in->detail;
  SIM_EACH_LANE(lane, mask) {
    transfer t = {warp, lane, copy->stores, 0};
    uint64_t shared = address_at(&t, copy->shared);
    uint32_t size = (copy->rank ? copy_box : copy_range)(&t, copy, shared);
    warp->block->counters.global_stores += copy->stores;
    warp->block->counters.global_loads += !copy->stores;
    if (copy->stores)
      sim_add_to_group(warp, lane, SIM_BULK_STORES, (uint32_t)shared, size);
    else
      sim_attach_copy(warp, lane, sim_find_mbarrier(warp, lane, address_at(&t, copy->barrier)),
                      (uint32_t)shared, size);
  }
}

static size_t take_shared(sim_statement *s) {
  size_t place = s->operands.count;
  sim_push_constant(s, (uint64_t)sim_take_address(s, SIM_SHARED));
  return place;
}

static size_t take_global(sim_statement *s, unsigned rank) {
  size_t place = s->operands.count;
  const sim_argument *argument = sim_next_argument(s, '[');
  if (argument->terms.count != 1 + rank)
    sim_invalid(s, "its global address needs %u coordinates", rank);
  const sim_term *terms = argument->terms.items;
  sim_push_constant(s, (uint64_t)sim_push_address(s, terms, rank ? SIM_GENERIC : SIM_GLOBAL));
  for (unsigned axis = 0; axis < rank; axis++)
    sim_push_term(s, &terms[1 + axis], SIM_B32, SIM_READ);
  return place;
}

void sim_decode_bulk_copy(sim_statement *s) {
  sim_require(s, 90, 80);
  if (sim_decode_group(s, SIM_BULK_STORES)) {
    sim_take(s, "read");
    return;
  }
  bulk_copy *copy = FR_NEW(&s->parser->program->arena, bulk_copy, 1);
  if (sim_take(s, "tensor")) {
    copy->rank = 1 + (unsigned)sim_take_one(s, "1d 2d 3d 4d 5d");
    sim_take(s, "tile");
  }
  copy->stores = sim_take_one(s, "shared::cluster shared::cta global") == 2;
  sim_take_one(s, copy->stores ? "shared::cta" : "global");
  sim_take_one(s, copy->stores ? "bulk_group" : "mbarrier::complete_tx::bytes");
  if (!copy->stores)
    copy->shared = take_shared(s);
  copy->global = take_global(s, copy->rank);
  if (copy->stores)
    copy->shared = take_shared(s);
  copy->size = s->operands.count;
  if (!copy->rank)
    sim_take_operand(s, SIM_B32, SIM_READ);
  if (!copy->stores)
    copy->barrier = take_shared(s);
  if (sim_take(s, "L2::cache_hint"))
    sim_take_operand(s, SIM_B64, SIM_READ);
  s->in->detail = copy;
  s->in->run = run_bulk_copy;
}
