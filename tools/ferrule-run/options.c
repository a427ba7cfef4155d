#include "tools/ferrule-run/options.h"

#include "lib/runtime/text.h"

#include <string.h>

const char usage[] =
    "usage: ferrule-run MODEL.fer [--input A.npy ...] [--output Y.npy ...] [options]\n"
    "\n"
    "Runs a model made by ferrule-compile, or saved from Python.\n"
    "\n"
    "  --input FILE ...    a .npy file for each argument, in order\n"
    "  --output FILE ...   a .npy file for each result; without it, results are printed\n"
    "  --updated FILE ...  a .npy file for each mutable argument's value after the call\n"
    "  --weights FILE ...  safetensors files, indexes of shards, or folders with either;\n"
    "                      later ones override earlier and embedded weights\n"
    "  --entry NAME        the entry point (default: the only one, or 'main')\n"
    "  --profile           print each kernel's time, speed and source line to standard error\n"
    "  --trace FILE        write each launch to a JSON file that Perfetto opens\n"
    "  --signature         print the entry points and weights, and run nothing\n"
    "  --load-plugin FILE  accepted like the other tools', and ignored: a .fer file needs none\n"
    "  --help, --version\n"
    "\n"
    "Options that take files may also be repeated. FERRULE_NUM_THREADS sets the thread count.\n";

bool ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text);
  return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

typedef struct flag {
  const char *name;
  word_list *values;
  bool *given;
} flag;

// `word` may go on with "=value".
static const flag *find_flag(const flag *flags, size_t count, const char *word) {
  size_t length = strcspn(word, "=");
  for (const flag *row = flags; row < flags + count; row++)
    if (strlen(row->name) == length && strncmp(row->name, word, length) == 0)
      return row->values || !word[length] ? row : NULL;
  return NULL;
}

// A word that belongs to no flag directly is the model, or one more file of the flag before it.
static fr_status add_bare_word(run_options *options, word_list *open, const char *word) {
  bool continues =
      open && open != &options->entry && open != &options->trace && open != &options->plugins;
  bool is_data = ends_with(word, ".npy") || ends_with(word, ".npz") ||
                 ends_with(word, ".safetensors") || ends_with(word, ".json");
  if (!options->model && !(continues && is_data))
    options->model = word;
  else if (continues)
    open->items[open->count++] = word;
  else
    return fr_status_create(FR_CODE_ARGUMENT, "unexpected '%s': inputs come after --input", word);
  return FR_OK;
}

fr_status parse_options(fr_allocations *owner, int count, char **words, run_options *out) {
  const flag flags[] = {
      {"--input", &out->inputs, NULL},    {"--output", &out->outputs, NULL},
      {"-o", &out->outputs, NULL},        {"--updated", &out->updated, NULL},
      {"--weights", &out->weights, NULL}, {"--entry", &out->entry, NULL},
      {"--trace", &out->trace, NULL},     {"--load-plugin", &out->plugins, NULL},
      {"--profile", NULL, &out->profile}, {"--signature", NULL, &out->signature},
      {"--help", NULL, &out->help},       {"-h", NULL, &out->help},
      {"--version", NULL, &out->version},
  };
  *out = (run_options){0};
  for (size_t i = 0; i < FR_COUNT(flags); i++)
    if (flags[i].values &&
        !(flags[i].values->items = fr_allocations_add(owner, (size_t)count, sizeof(char *))))
      return fr_status_out_of_memory();

  word_list *open = NULL;
  for (int i = 1; i < count; i++) {
    if (words[i][0] != '-') {
      FR_TRY(add_bare_word(out, open, words[i]));
      continue;
    }
    const flag *row = find_flag(flags, FR_COUNT(flags), words[i]);
    if (!row)
      return fr_status_create(FR_CODE_ARGUMENT, "unknown option '%s'", words[i]);
    open = row->values;
    const char *equals = strchr(words[i], '=');
    if (!open)
      *row->given = true;
    else if (equals || (i + 1 < count && strncmp(words[i + 1], "--", 2) != 0))
      open->items[open->count++] = equals ? equals + 1 : words[++i];
    else
      return fr_status_create(FR_CODE_ARGUMENT, "%s needs a value", row->name);
  }
  if (out->entry.count > 1 || out->trace.count > 1)
    return fr_status_create(FR_CODE_ARGUMENT, "%s is given more than once",
                            out->entry.count > 1 ? "--entry" : "--trace");
  if (!out->model && !out->help && !out->version)
    return fr_status_create(FR_CODE_ARGUMENT, "no model is given");
  return FR_OK;
}
