#include "lib/tools/files.h"
#include "lib/runtime/file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static fr_status io_error(const char *action, const char *path) {
  return fr_status_create(FR_CODE_IO, "cannot %s %s: %s", action, path, strerror(errno));
}

static fr_status read_all(const char *path, char **text, size_t *size) {
  bool is_file = strcmp(path, "-") != 0;
  FILE *in = is_file ? fopen(path, "rb") : stdin;
  if (!in)
    return io_error("read", path);
  FILE *all = open_memstream(text, size);
  char chunk[1 << 16];
  while (all && !feof(in) && !ferror(in))
    fwrite(chunk, 1, fread(chunk, 1, sizeof chunk, in), all);
  fr_status status = !all || ferror(in) ? io_error("read", path) : FR_OK;
  if (all)
    fclose(all);
  if (is_file)
    fclose(in);
  return status;
}

fr_status fr_read_input(MlirContext context, const char *path, MlirModule *out) {
  char *text = NULL;
  size_t size = 0;
  fr_status status = read_all(path, &text, &size);
  if (!status)
    status = fr_parse_module(context, text, size, path, out);
  free(text);
  return status;
}

fr_status fr_write_output(const char *path, const void *bytes, size_t size) {
  if (!path || strcmp(path, "-") == 0)
    return fwrite(bytes, 1, size, stdout) == size && fflush(stdout) == 0
               ? FR_OK
               : io_error("write", "standard output");
  return fr_file_replace(path, &(fr_bytes){bytes, size}, 1);
}
