// A library's build is its GNU build id: the linker's hash of its contents. Without one, it is the
// file's size and time.
#include "lib/runtime/cache/cache.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/cpu/features.h"
#include "lib/runtime/file.h"
#include "lib/runtime/text.h"

#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void read_build_id(const char *notes, const Elf64_Phdr *segment, fr_build *build) {
  size_t alignment = segment->p_align == 8 ? 8 : 4;
  Elf64_Nhdr note;
  for (size_t at = 0; at + sizeof note <= segment->p_filesz;) {
    memcpy(&note, notes + at, sizeof note);
    size_t name = at + sizeof note, id = fr_round_up(name + note.n_namesz, alignment);
    if (id + note.n_descsz > segment->p_filesz)
      return;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
      for (size_t i = 0; i < note.n_descsz && (2 * i) + 2 < sizeof build->text; i++)
        (void)snprintf(build->text + (2 * i), 3, "%02x", (unsigned char)notes[id + i]);
    at = fr_round_up(id + note.n_descsz, alignment);
  }
}

static fr_build or_else_by_time(fr_build build, const char *path) {
  struct stat info;
  if (!*build.text && stat(path, &info) == 0)
    (void)snprintf(build.text, sizeof build.text, "%ld bytes at %ld.%09ld", info.st_size,
                   info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
  return build;
}

static bool holds(fr_bytes file, uint64_t offset, uint64_t size) {
  return offset <= file.size && size <= file.size - offset;
}

static void read_file(fr_bytes file, fr_build *build) {
  Elf64_Ehdr header;
  Elf64_Phdr segment;
  if (file.size < sizeof header || memcmp(file.data, ELFMAG, SELFMAG) != 0)
    return;
  memcpy(&header, file.data, sizeof header);
  if (!holds(file, header.e_phoff, header.e_phnum * sizeof segment))
    return;
  for (size_t i = 0; i < header.e_phnum; i++) {
    memcpy(&segment, file.data + header.e_phoff + (i * sizeof segment), sizeof segment);
    if (segment.p_type == PT_NOTE && holds(file, segment.p_offset, segment.p_filesz))
      read_build_id(file.data + segment.p_offset, &segment, build);
  }
}

fr_build fr_build_of_file(const char *path) {
  fr_build build = {0};
  fr_buffer *file;
  fr_status_destroy(fr_file_map(path, &file));
  if (file)
    read_file(fr_buffer_bytes(file), &build);
  fr_buffer_release(file);
  return or_else_by_time(build, path);
}

typedef struct visitor {
  void (*visit)(void *data, const char *path, fr_build build);
  void *data;
} visitor;

static int visit_library(struct dl_phdr_info *library, size_t size, void *data) {
  (void)size;
  fr_build build = {0};
  for (size_t i = 0; i < library->dlpi_phnum; i++) {
    const Elf64_Phdr *segment = &library->dlpi_phdr[i];
    if (segment->p_type == PT_NOTE)
      read_build_id((const char *)(library->dlpi_addr + segment->p_vaddr), segment, &build);
  }
  const visitor *to = data;
  to->visit(to->data, library->dlpi_name, or_else_by_time(build, library->dlpi_name));
  return 0;
}

void fr_each_loaded_library(void (*visit)(void *data, const char *path, fr_build build),
                            void *data) {
  dl_iterate_phdr(visit_library, &(visitor){visit, data});
}

// LLVM tunes its code for the CPU's model.
#ifdef __x86_64__
#include <cpuid.h>

static void describe_model(fr_text *text) {
  unsigned most, vendor, model, unused;
  __cpuid(0, most, vendor, unused, unused);
  __cpuid(1, model, unused, unused, unused);
  fr_text_format(text, "%x %x %x", vendor, most, model);
}
#else
static void describe_model(fr_text *text) {
  char model[32] = "";
  FILE *file = fopen("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "re");
  if (file && fgets(model, sizeof model, file))
    fr_text_format(text, "%s", model);
  if (file)
    (void)fclose(file);
}
#endif

fr_status fr_describe_host(char **out) {
  fr_text text = {0};
  describe_model(&text);
  fr_text_format(&text, " %s %ld", fr_host_architecture, sysconf(_SC_LEVEL2_CACHE_SIZE));
  const char *feature;
  for (size_t i = 0; (feature = fr_artifact_testable_feature(fr_host_architecture, i)); i++)
    fr_text_append(&text, fr_host_has_feature(feature) ? "+" : "-", 1);
  bool failed = text.failed;
  if (failed)
    fr_text_release(&text);
  *out = text.data;
  return failed ? fr_status_out_of_memory() : FR_OK;
}
