// An entry is a file named by its key's checksum. It holds the whole key, so a collision is a miss.
//
// There are no locks. An entry appears by a rename, and its checksum exposes one that a crash cut
// short, so nothing waits for the disk either.
#include "lib/runtime/cache/cache.h"

#include "lib/runtime/buffer.h"
#include "lib/runtime/file.h"
#include "lib/runtime/format/checksum.h"
#include "lib/runtime/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 4096, NAME_DIGITS = 16 };

#define ENTRY_SUFFIX ".ferrule"
// It has a byte for each block in use, so that appending counts without a lock or a listing.
#define TALLY_NAME "ferrule-tally"

// The key and the value follow.
typedef struct entry_header {
  uint64_t key_size, value_checksum;
} entry_header;

typedef struct entry_name {
  char text[64];
} entry_name;

static entry_name name_for(fr_bytes key) {
  entry_name name;
  (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 ENTRY_SUFFIX, fr_checksum(&key, 1));
  return name;
}

// True of half-written ones too. The folder may hold other files, which are never removed.
static bool is_entry_name(const char *name) {
  return strspn(name, "0123456789abcdef") == NAME_DIGITS && strlen(name) < sizeof(entry_name) &&
         strncmp(name + NAME_DIGITS, ENTRY_SUFFIX, strlen(ENTRY_SUFFIX)) == 0;
}

static uint64_t blocks_for(uint64_t bytes) { return (bytes + BLOCK - 1) / BLOCK; }

static bool is_trusted(const struct stat *info) {
  return info->st_uid == geteuid() && !(info->st_mode & (S_IWGRP | S_IWOTH));
}

static fr_status refused(const char *verb, const char *folder) {
  return fr_status_create(FR_CODE_IO, "cannot %s the cache %s: %s", verb, folder, strerror(errno));
}

// *out is -1 if there is no folder. All later steps start from it, so that the folder which was
// checked is the one that is used.
static fr_status open_folder(const char *folder, int *out) {
  *out = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (*out < 0)
    return errno == ENOENT ? FR_OK : refused("use", folder);
  struct stat info;
  if (fstat(*out, &info) == 0 && is_trusted(&info))
    return FR_OK;
  close(*out);
  *out = -1;
  return fr_status_create(FR_CODE_IO,
                          "the cache %s is not used, since another user can write to it; it must "
                          "be your own, and closed to others by `chmod go-w`",
                          folder);
}

// With its parents. On failure errno says why.
static bool make_folder(const char *folder) {
  char *path = strdup(folder);
  if (!path)
    return false;
  for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    (void)mkdir(path, 0700);
    *slash = '/';
  }
  free(path);
  return mkdir(folder, 0700) == 0 || errno == EEXIST;
}

// A copy and not a mapping, which would fault if the file were cut short meanwhile.
static fr_buffer *read_whole(int file) {
  struct stat info;
  fr_buffer *contents = NULL;
  if (fstat(file, &info) == 0 && S_ISREG(info.st_mode) && is_trusted(&info))
    fr_status_destroy(fr_buffer_create(FR_HOST, (size_t)info.st_size, &contents));
  for (size_t done = 0; contents && done < contents->size;) {
    ssize_t size = read(file, (char *)contents->data + done, contents->size - done);
    if (size == 0 || (size < 0 && errno != EINTR)) {
      fr_buffer_release(contents);
      return NULL;
    }
    done += size > 0 ? (size_t)size : 0;
  }
  return contents;
}

static bool find_value(fr_bytes entry, fr_bytes key, fr_bytes *value) {
  entry_header header;
  size_t before = sizeof header + key.size;
  if (entry.size < before)
    return false;
  memcpy(&header, entry.data, sizeof header);
  *value = (fr_bytes){entry.data + before, entry.size - before};
  return header.key_size == key.size &&
         memcmp(entry.data + sizeof header, key.data, key.size) == 0 &&
         header.value_checksum == fr_checksum(value, 1);
}

fr_status fr_cache_get(const char *folder, fr_bytes key, fr_buffer **entry, fr_bytes *value) {
  *entry = NULL;
  int directory;
  FR_TRY(open_folder(folder, &directory));
  if (directory < 0)
    return FR_OK;
  int file = openat(directory, name_for(key).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  close(directory);
  if (file < 0)
    return FR_OK;
  fr_buffer *contents = read_whole(file);
  if (contents && find_value(fr_buffer_bytes(contents), key, value)) {
    *entry = contents;
    (void)futimens(file, NULL); // marks it as used, unless the disk is read-only
  } else {
    fr_buffer_release(contents);
  }
  close(file);
  return FR_OK;
}

typedef struct listed_entry {
  int64_t used_at; // in nanoseconds
  uint64_t blocks;
  entry_name name;
} listed_entry;

static int newest_first(const void *x, const void *y) {
  int64_t one = ((const listed_entry *)x)->used_at, other = ((const listed_entry *)y)->used_at;
  return (one < other) - (one > other);
}

static int64_t nanoseconds(struct timespec time) {
  return (int64_t)(((uint64_t)time.tv_sec * 1000000000) + (uint64_t)time.tv_nsec);
}

// Appends a listed_entry for each.
static void list_entries(int directory, fr_text *list) {
  int copy = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (copy < 0)
    return;
  DIR *listing = fdopendir(copy);
  if (!listing) {
    close(copy);
    return;
  }
  for (const struct dirent *item; (item = readdir(listing));) {
    struct stat info;
    if (!is_entry_name(item->d_name) ||
        fstatat(directory, item->d_name, &info, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    listed_entry entry = {.used_at = nanoseconds(info.st_mtim),
                          .blocks = blocks_for((uint64_t)info.st_size)};
    memcpy(entry.name.text, item->d_name, strlen(item->d_name));
    fr_text_append(list, &entry, sizeof entry);
  }
  closedir(listing);
}

// Keeps the most recently used entries that fit in `most` blocks, and gives the blocks they take.
static uint64_t trim(int directory, uint64_t most) {
  fr_text list = {0};
  list_entries(directory, &list);
  listed_entry *entries = (listed_entry *)list.data;
  size_t count = list.size / sizeof *entries, kept = 0;
  if (count)
    qsort(entries, count, sizeof *entries, newest_first);
  uint64_t blocks = 0;
  while (kept < count && blocks + entries[kept].blocks <= most)
    blocks += entries[kept++].blocks;
  for (size_t i = kept; i < count; i++)
    (void)unlinkat(directory, entries[i].name.text, 0);
  fr_text_release(&list);
  return blocks;
}

static bool add_to_tally(int tally, uint64_t blocks) {
  static const char marks[BLOCK];
  for (uint64_t done = 0; done < blocks; done += BLOCK)
    if (!fr_file_write_all(tally, &(fr_bytes){marks, blocks - done < BLOCK ? blocks - done : BLOCK},
                           1))
      return false;
  return true;
}

// The tally may be too high, since a replaced entry counts twice. Each trim sets it right.
static bool make_room(int directory, uint64_t blocks, uint64_t most) {
  int tally = openat(directory, TALLY_NAME,
                     O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (tally < 0)
    return false;
  struct stat info;
  bool counted = fstat(tally, &info) == 0;
  // An empty tally may have been lost. Trimming frees a fifth more, so that it is rare.
  if (counted && (!info.st_size || (uint64_t)info.st_size + blocks > most))
    counted = ftruncate(tally, (off_t)trim(directory, (most - blocks) / 5 * 4)) == 0;
  counted = counted && add_to_tally(tally, blocks);
  int reason = errno;
  close(tally);
  errno = reason;
  return counted;
}

// On failure errno says why.
static bool write_entry(int directory, fr_bytes key, fr_bytes value) {
  entry_name name = name_for(key), temporary;
  int file;
  // Machines that share a folder may have processes of the same number.
  for (unsigned attempt = 0;; attempt++) {
    (void)snprintf(temporary.text, sizeof temporary.text, "%.24s.%d-%u", name.text, gettid(),
                   attempt);
    file = openat(directory, temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0)
      break;
    if (errno != EEXIST)
      return false;
  }
  entry_header header = {key.size, fr_checksum(&value, 1)};
  const fr_bytes pieces[] = {{(const char *)&header, sizeof header}, key, value};
  bool written = fr_file_write_all(file, pieces, FR_COUNT(pieces));
  int reason = errno;
  if (close(file) != 0 || (written && renameat(directory, temporary.text, directory, name.text))) {
    reason = errno;
    // Another process's trim may have taken the file, which is no fault.
    written = reason == ENOENT;
  }
  if (!written)
    (void)unlinkat(directory, temporary.text, 0);
  errno = reason;
  return written;
}

fr_status fr_cache_put(const char *folder, uint64_t limit, fr_bytes key, fr_bytes value) {
  uint64_t blocks = blocks_for(sizeof(entry_header) + key.size + value.size), most = limit / BLOCK;
  if (blocks > most)
    return FR_OK;
  int directory;
  FR_TRY(open_folder(folder, &directory));
  if (directory < 0 && make_folder(folder))
    FR_TRY(open_folder(folder, &directory));
  if (directory < 0)
    return refused("create", folder);
  bool stored = make_room(directory, blocks, most) && write_entry(directory, key, value);
  fr_status status = stored ? FR_OK : refused("write to", folder);
  close(directory);
  return status;
}
