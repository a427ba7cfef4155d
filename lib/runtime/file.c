#include "lib/runtime/file.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static fr_status refused(const char *verb, const char *path) {
  return fr_status_create(errno == ENOMEM ? FR_CODE_MEMORY : FR_CODE_IO, "cannot %s %s: %s", verb,
                          path, strerror(errno));
}

static fr_status read_to_end(int descriptor, const char *path, fr_buffer **out) {
  fr_text text = {0};
  fr_status status = FR_OK;
  ssize_t size = -1;
  while (size != 0 && !status) {
    char chunk[16384];
    size = read(descriptor, chunk, sizeof chunk);
    if (size >= 0)
      fr_text_append(&text, chunk, (size_t)size);
    else if (errno != EINTR)
      status = refused("read", path);
    if (text.failed)
      status = fr_status_out_of_memory();
  }
  if (!status)
    status = fr_buffer_wrap(FR_HOST, text.data, text.size, free, text.data, out);
  if (status)
    fr_text_release(&text);
  return status;
}

fr_status fr_file_map(const char *path, fr_buffer **out) {
  *out = NULL;
  if (!path)
    return fr_status_create(FR_CODE_ARGUMENT, "the path is NULL");
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return refused("open", path);
  struct stat info;
  void *data = MAP_FAILED;
  if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode))
    data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  fr_status status = data == MAP_FAILED ? read_to_end(descriptor, path, out)
                                        : fr_buffer_adopt_mapping(data, (size_t)info.st_size, out);
  close(descriptor);
  if (*out)
    (*out)->maps_file = data != MAP_FAILED;
  return status;
}

void fr_file_evict(const fr_buffer *file, fr_bytes part) {
  size_t into_page = (uintptr_t)part.data % (size_t)sysconf(_SC_PAGESIZE);
  if (file->maps_file)
    madvise((void *)(part.data - into_page), into_page + part.size, MADV_DONTNEED);
}

bool fr_file_write_all(int descriptor, const fr_bytes *pieces, size_t count) {
  for (size_t i = 0; i < count; i++) {
    for (size_t done = 0; done < pieces[i].size;) {
      ssize_t size = write(descriptor, pieces[i].data + done, pieces[i].size - done);
      if (size < 0 && errno != EINTR)
        return false;
      done += size > 0 ? (size_t)size : 0;
    }
  }
  return true;
}

static fr_status write_stream(const char *path, const fr_bytes *pieces, size_t count) {
  int descriptor = open(path, O_WRONLY | O_CLOEXEC);
  if (descriptor < 0)
    return refused("write", path);
  fr_status status = fr_file_write_all(descriptor, pieces, count) ? FR_OK : refused("write", path);
  close(descriptor);
  return status;
}

// Unlike mkstemp, this gives the file the permissions that the umask asks for.
static int create_beside(const char *path, fr_text *name) {
  static atomic_uint serial;
  const char *slash = strrchr(path, '/');
  int descriptor;
  do {
    name->size = 0;
    fr_text_format(name, "%.*s.ferrule-%d-%u.tmp", slash ? (int)(slash - path) + 1 : 0, path,
                   getpid(), serial++);
    descriptor =
        name->failed ? -1 : open(name->data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && errno == EEXIST);
  return descriptor;
}

fr_status fr_file_replace(const char *path, const fr_bytes *pieces, size_t count) {
  if (!path)
    return fr_status_create(FR_CODE_ARGUMENT, "the path is NULL");
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return write_stream(path, pieces, count);

  // A symbolic link keeps pointing at the file.
  char *resolved = realpath(path, NULL);
  const char *target = resolved ? resolved : path;
  fr_text temporary = {0};
  int descriptor = create_beside(target, &temporary);
  if (descriptor >= 0 && exists)
    (void)fchmod(descriptor, old.st_mode & 0777); // some file systems have no permissions
  bool replaced = descriptor >= 0 && fr_file_write_all(descriptor, pieces, count) &&
                  fdatasync(descriptor) == 0 && rename(temporary.data, target) == 0;
  fr_status status = replaced ? FR_OK : refused("write", path);
  if (descriptor >= 0) {
    close(descriptor);
    if (!replaced)
      unlink(temporary.data);
  }
  fr_text_release(&temporary);
  free(resolved);
  return status;
}
