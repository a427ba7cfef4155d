#include "lib/runtime/format/container.h"
#include "lib/runtime/format/mishaps.h"

#include "lib/runtime/abi.h"
#include "lib/runtime/format/checksum.h"
#include "lib/runtime/format/manifest.h"

#include <inttypes.h>

enum { VERSION = 1 };

// Like PNG's, it does not survive a transfer as text.
static const char magic[8] = {'\x89', 'F', 'E', 'R', '\r', '\n', '\x1a', '\n'};

_Static_assert(sizeof(fr_container_header) == FR_ABI_ALIGNMENT, "what follows must be aligned");

static uint64_t checksum_header(const fr_container_header *header) {
  fr_bytes fields = {(const char *)header, offsetof(fr_container_header, header_checksum)};
  return fr_checksum(&fields, 1);
}

fr_container_header fr_container_describe(fr_bytes program, size_t manifest_size,
                                          const fr_bytes *weights, size_t piece_count) {
  fr_container_header header = {.version = VERSION,
                                .manifest_size = manifest_size,
                                .program_size = program.size,
                                .program_checksum = fr_checksum(&program, 1),
                                .weights_checksum = fr_checksum(weights, piece_count)};
  memcpy(header.magic, magic, sizeof magic);
  for (size_t i = 0; i < piece_count; i++)
    header.weights_size += weights[i].size;
  header.header_checksum = checksum_header(&header);
  return header;
}

fr_status fr_artifact_encode(const fr_artifact *artifact, void **bytes, size_t *size) {
  *bytes = NULL;
  *size = 0;
  fr_container_header header = {0};
  fr_text file = {0};
  fr_text_append(&file, &header, sizeof header);
  fr_text images = {0};
  fr_manifest_write(&file, &images, artifact);
  fr_text_pad(&file, FR_ABI_ALIGNMENT, ' ');
  size_t manifest_size = file.size - sizeof header;
  fr_text_append(&file, images.data, images.size);
  file.failed |= images.failed;
  fr_text_release(&images);
  if (file.failed) {
    fr_text_release(&file);
    return fr_status_out_of_memory();
  }
  fr_bytes program = {file.data + sizeof header, file.size - sizeof header};
  header = fr_container_describe(program, manifest_size, NULL, 0);
  memcpy(file.data, &header, sizeof header);
  *bytes = file.data;
  *size = file.size;
  return FR_OK;
}

static fr_status damaged(const char *part) {
  return fr_status_create(FR_CODE_FORMAT,
                          "the artifact is damaged: the checksum of its %s does not match", part);
}

static const char *what_else(fr_bytes file) {
  if (!file.size)
    return ": it is empty";
  // Field 1 of a protocol buffer, the IR version, and then one of a model's strings.
  const unsigned char *start = (const unsigned char *)file.data;
  bool is_onnx = file.size > 2 && start[0] == 8 && start[1] < 32 && start[2] % 8 == 2;
  return is_onnx ? ": it looks like an ONNX model, which ferrule-import converts" : "";
}

static fr_status read_header(fr_bytes file, fr_container_header *header) {
  if (fr_mishap(file))
    return fr_status_create(FR_CODE_FORMAT, "this is %s", fr_mishap(file));
  if (file.size < sizeof magic || memcmp(file.data, magic, sizeof magic) != 0)
    return fr_status_create(FR_CODE_FORMAT, "not a Ferrule artifact (.fer)%s", what_else(file));
  if (file.size < sizeof *header)
    return fr_status_create(FR_CODE_FORMAT, "the artifact is truncated: it has only %zu bytes",
                            file.size);
  memcpy(header, file.data, sizeof *header);
  if (header->version != VERSION)
    return fr_status_create(FR_CODE_FORMAT,
                            "the artifact has format version %" PRIu64
                            ", but this runtime reads version %d; upgrade Ferrule or compile the "
                            "model again",
                            header->version, VERSION);
  if (header->header_checksum != checksum_header(header))
    return damaged("header");
  uint64_t total;
  if (header->manifest_size > header->program_size ||
      __builtin_add_overflow(header->program_size, header->weights_size, &total) ||
      __builtin_add_overflow(total, sizeof *header, &total))
    return fr_status_create(FR_CODE_FORMAT, "the artifact's header has impossible sizes");
  if (file.size != total)
    return fr_status_create(FR_CODE_FORMAT,
                            "the artifact is %s: it has %zu bytes, but should have %" PRIu64,
                            file.size < total ? "truncated" : "damaged", file.size, total);
  return FR_OK;
}

fr_status fr_container_open(fr_bytes file, bool verify_weights, fr_container *out) {
  fr_container_header header = {0};
  FR_TRY(read_header(file, &header));
  out->program = (fr_bytes){file.data + sizeof header, header.program_size};
  out->manifest_size = header.manifest_size;
  out->weights = (fr_bytes){out->program.data + header.program_size, header.weights_size};
  if (header.program_checksum != fr_checksum(&out->program, 1))
    return damaged("program");
  if (verify_weights && header.weights_checksum != fr_checksum(&out->weights, 1))
    return damaged("weights");
  return FR_OK;
}
