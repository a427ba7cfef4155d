#include "lib/runtime/file.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/driver.h"
#include "lib/runtime/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { COPY_CHUNK = 8 << 20, LARGE_COPY = 1 << 20 };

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

static fr_status map_descriptor(int descriptor, const char *path, fr_buffer **out) {
  struct stat info;
  void *data = MAP_FAILED;
  if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode))
    data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  fr_status status = data == MAP_FAILED ? read_to_end(descriptor, path, out)
                                        : fr_buffer_adopt_mapping(data, (size_t)info.st_size, out);
  if (*out)
    (*out)->maps_file = data != MAP_FAILED;
  return status;
}

fr_status fr_file_map(const char *path, fr_buffer **out) {
  *out = NULL;
  if (!path)
    return fr_status_create(FR_CODE_ARGUMENT, "the path is NULL");
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return refused("open", path);
  fr_status status = map_descriptor(descriptor, path, out);
  close(descriptor);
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

// A file in tmpfs would take memory all the same, and writing past the limit raises SIGXFSZ.
static bool has_disk_to_spare(int descriptor, size_t bytes) {
  struct statfs disk;
  struct rlimit file_size;
  return getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes <= file_size.rlim_cur &&
         fstatfs(descriptor, &disk) == 0 && disk.f_type != TMPFS_MAGIC &&
         disk.f_bavail / 4 >= bytes / (size_t)disk.f_bsize;
}

static fr_bytes chunk_at(fr_bytes part, size_t at) {
  return (fr_bytes){part.data + at, part.size - at < COPY_CHUNK ? part.size - at : COPY_CHUNK};
}

// NULL if that cannot be done.
static fr_buffer *copy_to_disk(const fr_buffer *file, fr_bytes part) {
  const char *folder = fr_temporary_folder();
  int descriptor = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0)
    return NULL;
  bool written = has_disk_to_spare(descriptor, file->size);
  for (size_t done = 0; written && done < part.size; done += COPY_CHUNK) {
    fr_bytes chunk = chunk_at(part, done);
    written = fr_file_write_all(descriptor, &chunk, 1);
    fr_file_evict(file, chunk);
  }
  fr_buffer *copy = NULL;
  if (written && lseek(descriptor, 0, SEEK_SET) == 0)
    fr_status_destroy(map_descriptor(descriptor, folder, &copy));
  close(descriptor);
  return copy;
}

fr_status fr_file_copy_part(const fr_buffer *file, fr_bytes part, fr_buffer **out) {
  *out = part.size >= LARGE_COPY ? copy_to_disk(file, part) : NULL;
  if (*out)
    return FR_OK;
  FR_TRY(fr_cpu_driver.allocate(FR_HOST, part.size, FR_LIFETIME_LONG, out));
  for (size_t done = 0; done < part.size; done += COPY_CHUNK) {
    fr_bytes chunk = chunk_at(part, done);
    memcpy((char *)(*out)->data + done, chunk.data, chunk.size);
    fr_file_evict(file, chunk);
  }
  return FR_OK;
}

static fr_status write_stream(const char *path, const fr_bytes *pieces, size_t count) {
  int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (descriptor < 0)
    return refused("write", path);
  fr_status status = fr_file_write_all(descriptor, pieces, count) ? FR_OK : refused("write", path);
  close(descriptor);
  return status;
}

// What it leads to may be a file that the shell has opened.
static bool names_descriptor(const char *path) {
  static const char *const prefixes[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/",
                                         "/proc/self/fd/"};
  for (size_t i = 0; i < FR_COUNT(prefixes); i++)
    if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
      return true;
  return false;
}

// Where the file system allows it, the new file has no name until it is whole, so that a process
// which is killed leaves nothing behind.
typedef struct new_file {
  const char *target;
  int descriptor;
  fr_text name;
  bool is_named;
} new_file;

// Creates the file if there is none yet. Unlike mkstemp, this follows the umask.
static bool give_name(new_file *file) {
  static atomic_uint serial;
  char unnamed[32];
  (void)snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", file->descriptor);
  do {
    file->name.size = 0;
    fr_text_format(&file->name, "%.*s.ferrule-%d-%u.tmp", fr_folder_length(file->target),
                   file->target, getpid(), serial++);
    if (file->name.failed)
      return false;
    if (file->descriptor >= 0) {
      file->is_named = linkat(AT_FDCWD, unnamed, AT_FDCWD, file->name.data, AT_SYMLINK_FOLLOW) == 0;
    } else {
      file->descriptor = open(file->name.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
      file->is_named = file->descriptor >= 0;
    }
  } while (!file->is_named && errno == EEXIST);
  return file->is_named;
}

static bool create(new_file *file) {
  fr_text_format(&file->name, "%.*s.", fr_folder_length(file->target), file->target);
  if (!file->name.failed && access("/proc/self/fd", X_OK) == 0)
    file->descriptor = open(file->name.data, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  return file->descriptor >= 0 || give_name(file);
}

// What `path` leads to, which need not exist yet. False, with errno set, if that cannot be told.
static bool follow_links(const char *path, char target[PATH_MAX]) {
  enum { MOST_LINKS = 40 };
  char link[PATH_MAX];
  int kept = 0;
  for (int i = 0; i < MOST_LINKS; i++) {
    if (snprintf(target + kept, (size_t)(PATH_MAX - kept), "%s", path) >= PATH_MAX - kept) {
      errno = ENAMETOOLONG;
      return false;
    }
    ssize_t size = readlink(target, link, sizeof link - 1);
    if (size < 0)
      return true;
    link[size] = '\0';
    path = link;
    kept = *link == '/' ? 0 : fr_folder_length(target);
  }
  errno = ELOOP;
  return false;
}

fr_status fr_file_replace(const char *path, const fr_bytes *pieces, size_t count) {
  if (!path)
    return fr_status_create(FR_CODE_ARGUMENT, "the path is NULL");
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && (!S_ISREG(old.st_mode) || names_descriptor(path)))
    return write_stream(path, pieces, count);

  // A symbolic link keeps pointing at the file.
  char target[PATH_MAX];
  if (!follow_links(path, target))
    return refused("write", path);
  new_file file = {.target = target, .descriptor = -1};
  bool created = create(&file);
  if (created && exists)
    (void)fchmod(file.descriptor, old.st_mode & 0777); // some file systems have no permissions
  bool replaced = created && fr_file_write_all(file.descriptor, pieces, count) &&
                  fdatasync(file.descriptor) == 0 && (file.is_named || give_name(&file)) &&
                  rename(file.name.data, file.target) == 0;
  fr_status status = replaced ? FR_OK : refused("write", path);
  if (created)
    close(file.descriptor);
  if (file.is_named && !replaced)
    unlink(file.name.data);
  fr_text_release(&file.name);
  return status;
}
