// Opening weights as they are published: one safetensors file, an index of shards, or a folder.
#include "lib/runtime/buffer.h"
#include "lib/runtime/file.h"
#include "lib/runtime/format/safetensors.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

// A header's length may start with the byte of a brace too, but it has zeros.
static bool is_index(fr_bytes file) {
  if (file.size < 8 || memchr(file.data, 0, 8))
    return false;
  fr_bytes text = fr_without_byte_order_mark(file);
  size_t at = 0;
  while (at + 1 < text.size && isspace((unsigned char)text.data[at]))
    at++;
  return text.data[at] == '{';
}

fr_status fr_read_shard_index(fr_allocations *owner, fr_bytes index, const fr_json **weight_map) {
  fr_bytes text = fr_without_byte_order_mark(index);
  const fr_json *root = NULL;
  FR_TRY(fr_json_parse(owner, text.data, text.size, &root));
  *weight_map = fr_json_member(root, "weight_map", FR_JSON_OBJECT);
  if (!*weight_map)
    return fr_status_create(FR_CODE_FORMAT,
                            "this is JSON, but no index of shards: it has no 'weight_map'");
  for (const fr_json *entry = (*weight_map)->first; entry; entry = entry->next)
    if (entry->kind != FR_JSON_STRING || strchr(entry->string, '/'))
      return fr_status_create(FR_CODE_FORMAT,
                              "the shard of '%s' must be the name of a file beside the index",
                              entry->key);
  return FR_OK;
}

static fr_status open_file(const char *path, bool may_be_index, fr_safetensors **out);

// Links are not followed: a model hub's cache keeps the files that they lead to under other names.
static fr_status find_shard(fr_safetensors *all, const char *index_path, const char *name,
                            fr_safetensors **out) {
  for (*out = all->next_shard; *out; *out = (*out)->next_shard)
    if (strcmp((*out)->shard_name, name) == 0)
      return FR_OK;
  fr_text path = {0};
  fr_text_format(&path, "%.*s%s", fr_folder_length(index_path), index_path, name);
  fr_status status = path.failed ? fr_status_out_of_memory() : open_file(path.data, false, out);
  fr_text_release(&path);
  if (!*out)
    return status;
  (*out)->shard_name = name;
  (*out)->next_shard = all->next_shard;
  all->next_shard = *out;
  return FR_OK;
}

static fr_status add_from_shard(fr_safetensors *all, const char *index_path, const fr_json *entry) {
  fr_safetensors *shard;
  FR_TRY(find_shard(all, index_path, entry->string, &shard));
  for (size_t i = 0; i < shard->count; i++)
    if (strcmp(shard->tensors[i].description->key, entry->key) == 0) {
      all->tensors[all->count++] = shard->tensors[i];
      return FR_OK;
    }
  return fr_status_create(FR_CODE_FORMAT, "the index puts '%s' in %s, which does not have it",
                          entry->key, entry->string);
}

static fr_status read_shards(const char *path, fr_bytes index, fr_safetensors *all) {
  const fr_json *weight_map = NULL;
  FR_TRY(fr_read_shard_index(&all->memory, index, &weight_map));
  all->tensors = fr_allocations_add(&all->memory, weight_map->count, sizeof *all->tensors);
  if (!all->tensors)
    return fr_status_out_of_memory();
  for (const fr_json *entry = weight_map->first; entry; entry = entry->next)
    FR_TRY(add_from_shard(all, path, entry));
  return FR_OK;
}

static fr_status open_index(const char *path, fr_bytes index, fr_safetensors **out) {
  fr_safetensors *all = calloc(1, sizeof *all);
  fr_status status = all ? read_shards(path, index, all) : fr_status_out_of_memory();
  if (status)
    fr_safetensors_close(all);
  else
    *out = all;
  return status;
}

static fr_status open_file(const char *path, bool may_be_index, fr_safetensors **out) {
  fr_buffer *file;
  FR_TRY(fr_file_map(path, &file));
  fr_bytes bytes = fr_buffer_bytes(file);
  fr_status status = may_be_index && is_index(bytes) ? open_index(path, bytes, out)
                                                     : fr_safetensors_open_part(file, bytes, out);
  fr_buffer_release(file);
  return fr_status_prefix(status, "%s", path);
}

static fr_status open_folder(const char *folder, fr_text *path, fr_safetensors **out) {
  static const char *const names[] = {"model.safetensors", "model.safetensors.index.json"};
  for (size_t i = 0; i < FR_COUNT(names); i++) {
    path->size = 0;
    fr_text_format(path, "%s/%s", folder, names[i]);
    if (path->failed)
      return fr_status_out_of_memory();
    if (stat(path->data, &(struct stat){0}) == 0)
      return open_file(path->data, true, out);
  }
  return fr_status_create(FR_CODE_IO, "the folder %s has neither %s nor %s", folder, names[0],
                          names[1]);
}

fr_status fr_safetensors_open(const char *path, fr_safetensors **out) {
  *out = NULL;
  struct stat info;
  if (!path || stat(path, &info) != 0 || !S_ISDIR(info.st_mode))
    return open_file(path, true, out);
  fr_text inside = {0};
  fr_status status = open_folder(path, &inside, out);
  fr_text_release(&inside);
  return status;
}
