// Reads a code object: its ELF sections, and the MessagePack note that describes its kernels.
// Like HIP, which is given no size, it trusts the image.
#include "test/hip/double.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum item_kind { SCALAR, STRING, ARRAY, MAP } item_kind;

// `number` is a scalar's value, or the length of any other.
typedef struct item {
  item_kind kind;
  uint64_t number;
  const unsigned char *contents;
} item;

static item sized_item(item_kind kind, const unsigned char *at, size_t width) {
  uint64_t number = 0;
  for (size_t i = 0; i < width; i++)
    number = number << 8 | at[i];
  return (item){kind, number, at + width};
}

// The note has no negative numbers, floats or raw bytes.
static item read_item(const unsigned char *at) {
  unsigned tag = *at++;
  if (tag < 0x80)
    return (item){SCALAR, tag, at};
  if (tag < 0xa0)
    return (item){tag < 0x90 ? MAP : ARRAY, tag & 0xf, at};
  if (tag < 0xc0)
    return (item){STRING, tag & 0x1f, at};
  if (tag < 0xcc)
    return (item){SCALAR, tag == 0xc3, at};
  if (tag < 0xd9)
    return sized_item(SCALAR, at, 1U << (tag & 3));
  if (tag < 0xdc)
    return sized_item(STRING, at, 1U << (tag - 0xd9));
  return sized_item(tag < 0xde ? ARRAY : MAP, at, 2U << (tag & 1));
}

static item item_after(item it) {
  if (it.kind == SCALAR || it.kind == STRING)
    return read_item(it.contents + (it.kind == STRING ? it.number : 0));
  item next = read_item(it.contents);
  for (uint64_t i = 0; i < it.number * (it.kind == MAP ? 2 : 1); i++)
    next = item_after(next);
  return next;
}

static item element_of(item list, uint64_t index) {
  item element = read_item(list.contents);
  while (index--)
    element = item_after(element);
  return element;
}

static bool says(item it, const char *text) {
  return it.kind == STRING && it.number == strlen(text) && !memcmp(it.contents, text, it.number);
}

// A zero if the key is absent.
static item look_up(item map, const char *key) {
  for (uint64_t i = 0; i < map.number; i++)
    if (says(element_of(map, 2 * i), key))
      return element_of(map, 2 * i + 1);
  return (item){SCALAR, 0, (const unsigned char *)""};
}

static hip_error read_kernel(item map, hip_kernel *kernel) {
  item name = look_up(map, ".name"), arguments = look_up(map, ".args");
  if (name.number >= sizeof kernel->name || arguments.number > MAX_ARGUMENTS)
    return hip_fail(hipErrorInvalidImage, "a kernel has too long a name, or too many arguments");
  memcpy(kernel->name, name.contents, name.number);
  kernel->argument_bytes = look_up(map, ".kernarg_segment_size").number;
  kernel->wave_size = look_up(map, ".wavefront_size").number;
  kernel->max_threads = look_up(map, ".max_flat_workgroup_size").number;
  item block = look_up(map, ".reqd_workgroup_size");
  for (uint64_t i = 0; i < block.number; i++)
    kernel->required_block[i] = element_of(block, i).number;

  kernel->argument_count = arguments.number;
  for (uint64_t i = 0; i < arguments.number; i++) {
    item argument = element_of(arguments, i), kind = look_up(argument, ".value_kind");
    if (!says(kind, "global_buffer") && !says(kind, "by_value"))
      return hip_fail(hipErrorInvalidImage, "%s has an argument of the kind %.*s", kernel->name,
                      (int)kind.number, kind.contents);
    kernel->arguments[i] =
        (hip_argument){look_up(argument, ".offset").number, look_up(argument, ".size").number,
                       says(kind, "global_buffer")};
  }
  return hipSuccess;
}

static hip_error read_note(const char *note, hip_module *module) {
  enum { NT_AMDGPU_METADATA = 32 };
  Elf64_Nhdr header;
  memcpy(&header, note, sizeof header);
  if (header.n_type != NT_AMDGPU_METADATA)
    return hip_fail(hipErrorInvalidImage, "the note is of type %u", header.n_type);
  item root = read_item((const unsigned char *)note + sizeof header + (header.n_namesz + 3 & ~3U));
  item target = look_up(root, "amdhsa.target"), kernels = look_up(root, "amdhsa.kernels");
  int prefix = strlen("amdgcn-amd-amdhsa--");
  (void)snprintf(module->chip, sizeof module->chip, "%.*s", (int)target.number - prefix,
                 target.contents + prefix);
  module->kernels = calloc(kernels.number + 1, sizeof *module->kernels);
  module->kernel_count = kernels.number;
  hip_error error = hipSuccess;
  for (uint64_t i = 0; !error && i < kernels.number; i++)
    error = read_kernel(element_of(kernels, i), &module->kernels[i]);
  return error;
}

static Elf64_Shdr section_at(const char *image, const Elf64_Ehdr *header, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, image + header->e_shoff + index * sizeof section, sizeof section);
  return section;
}

hip_error hip_read_code_object(const void *image, hip_module *module) {
  enum { HSA_ABI = 64, CODE_OBJECT_V5 = 3 };
  const char *bytes = image;
  if (strncmp(bytes, ELFMAG, SELFMAG) != 0)
    return hip_fail(hipErrorInvalidImage, "the image is no ELF file");
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  if (header.e_type != ET_DYN || header.e_machine != EM_AMDGPU ||
      header.e_ident[EI_OSABI] != HSA_ABI || header.e_ident[EI_ABIVERSION] != CODE_OBJECT_V5)
    return hip_fail(hipErrorInvalidImage, "the image is no linked code object of version 5");

  const char *names = bytes + section_at(bytes, &header, header.e_shstrndx).sh_offset, *note = NULL;
  for (size_t i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr section = section_at(bytes, &header, i);
    if (section.sh_type == SHT_NOTE)
      note = bytes + section.sh_offset;
    if (strcmp(names + section.sh_name, ".llvmbc") == 0) {
      module->bitcode = bytes + section.sh_offset;
      module->bitcode_size = section.sh_size;
    }
  }
  return note && module->bitcode
             ? read_note(note, module)
             : hip_fail(hipErrorInvalidImage, "the code object lacks metadata or bitcode");
}
