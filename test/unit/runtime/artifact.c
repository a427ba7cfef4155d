#include "lib/runtime/format/checksum.h"
#include "lib/runtime/format/container.h"
#include "lib/runtime/format/json.h"
#include "lib/runtime/model.h"
#include "test/unit/expect.h"
#include "test/unit/runtime/support/sample_model.h"

#include <sys/resource.h>

static void checksum_is_xxh64(void) {
  EXPECT(fr_checksum(NULL, 0) == 0xef46db3751d8e999);
  EXPECT(fr_checksum(&(fr_bytes){"abc", 3}, 1) == 0x44bc2cf5ad770999);
  const char text[] = "Nobody inspects the spammish repetition";
  for (size_t cut = 0; cut < sizeof text; cut++) {
    fr_bytes pieces[] = {{text, cut}, {text + cut, sizeof text - 1 - cut}};
    EXPECT(fr_checksum(pieces, 2) == 0xfbcea83c8a378bf1);
  }
}

static void json_is_parsed(void) {
  fr_allocations memory = {0};
  const fr_json *root;
  const char *text = " {\"s\": \"a\\n\\u00e9\\ud83d\\ude00\", \"n\": -12, \"l\": [1e3, null, {}]} ";
  EXPECT_OK(fr_json_parse(&memory, text, strlen(text), &root));
  EXPECT(strcmp(fr_json_member(root, "s", FR_JSON_STRING)->string, "a\n\u00e9\U0001f600") == 0);
  EXPECT(fr_json_member(root, "n", FR_JSON_INTEGER)->integer == -12);
  EXPECT(fr_json_member(root, "l", FR_JSON_ARRAY)->count == 3);
  for (size_t size = 0; size < strlen(text) - 1; size++)
    EXPECT_ERROR(fr_json_parse(&memory, text, size, &root), "bad JSON");
  char nested[1000];
  memset(nested, '[', sizeof nested);
  EXPECT_ERROR(fr_json_parse(&memory, nested, sizeof nested, &root), "at most 64 deep");
  fr_allocations_release(&memory);
}

static void the_description_survives(void) {
  fr_artifact artifact = sample_functions();
  artifact.width_report = "kernel \"k\":\n\t64 bits \\ \xff";
  fr_model *model;
  EXPECT_OK(load_sample(artifact, &model));
  EXPECT(strcmp(fr_model_width_report(model), artifact.width_report) == 0);
  EXPECT(fr_model_entry_count(model) == artifact.entry_count);
  EXPECT(!fr_model_signature(model, artifact.entry_count) && !fr_model_weight_spec(model, 0));
  size_t entry;
  EXPECT_ERROR(fr_model_find_entry(model, NULL, &entry), "no entry point named 'main'");
  EXPECT_OK(fr_model_find_entry(model, "arange", &entry));
  const fr_signature *signature = fr_model_signature(model, entry);
  EXPECT(signature->arguments[0].rank == 0 && signature->results[0].dtype == FR_INT64);
  EXPECT(signature->results[0].dimensions[0].kind == FR_DIMENSION_EXPRESSION);
  EXPECT_TEXT(signature->results[0].dimensions[0].text, "count");
  fr_model_destroy(model);
}

static fr_status load_damaged(const char *bytes, size_t size) {
  fr_model *model;
  fr_status status = with_code(FR_CODE_FORMAT, fr_model_load_memory(bytes, size, 0, &model));
  EXPECT(!model);
  return status;
}

static void damage_is_noticed(char *bytes, size_t size) {
  EXPECT_ERROR(load_damaged(bytes, 0), "it is empty");
  EXPECT_ERROR(load_damaged(bytes + 1, size - 1), "not a Ferrule artifact");
  for (size_t kept = 8; kept < size; kept += 1 + (kept / 8))
    EXPECT_ERROR(load_damaged(bytes, kept), "truncated");
  for (size_t at = 0; at < size; at += 1 + (at / 64)) {
    bytes[at] ^= 2;
    EXPECT_ERROR(load_damaged(bytes, size), at < 8    ? "not a Ferrule artifact"
                                            : at < 16 ? "this runtime reads version 1"
                                                      : "damaged");
    bytes[at] ^= 2;
  }
}

// With the checksums made to fit, a changed manifest either loads or is refused.
static void any_manifest_is_safe_to_read(char *bytes, size_t size) {
  fr_container parts;
  EXPECT_OK(fr_container_open((fr_bytes){bytes, size}, true, &parts));
  char *manifest = bytes + sizeof(fr_container_header);
  // The part before this places the code, and the system's loader trusts what it is given.
  size_t start = (size_t)(strstr(manifest, "\"init\"") - manifest);
  size_t refused = 0;
  for (size_t at = start; at < parts.manifest_size; at++) {
    char original = manifest[at];
    manifest[at] = "\"{}[],:-9x"[random_below(10)];
    fr_container_header header = fr_container_describe(parts.program, parts.manifest_size, NULL, 0);
    memcpy(bytes, &header, sizeof header);
    fr_model *model;
    fr_status status = fr_model_load_memory(bytes, size, 0, &model);
    EXPECT(!status != !model);
    refused += !model;
    fr_status_destroy(status);
    fr_model_destroy(model);
    manifest[at] = original;
  }
  EXPECT(refused > (parts.manifest_size - start) / 2);
}

static void other_machines_code_is_refused(void) {
  fr_model *model;
  fr_artifact artifact = sample_functions();
  bool x86 = strcmp(artifact.architecture, "x86_64") == 0;
  const char *features[] = {fr_artifact_testable_feature(artifact.architecture, 0), "warp-drive",
                            "xop", "avx512f"};
  artifact.features = features;
  artifact.feature_count = 1;
  EXPECT_OK(load_sample(artifact, &model));
  fr_model_destroy(model);
  artifact.feature_count = 4;
  EXPECT_ERROR(with_code(FR_CODE_UNSUPPORTED, load_sample(artifact, &model)),
               "lacks: warp-drive (unknown to this runtime), ");
  features[1] = features[0]; // no CPU has both of the last two
  EXPECT_ERROR(load_sample(artifact, &model), "CPU features that this machine lacks");
  artifact.architecture = x86 ? "aarch64" : "x86_64";
  EXPECT_ERROR(load_sample(artifact, &model), x86 ? "compiled for aarch64" : "compiled for x86_64");
  EXPECT(!fr_artifact_testable_feature("vax", 0) && !fr_artifact_testable_feature("x86_64", 999));

  artifact = sample_functions();
  artifact.init_symbol = "absent";
  EXPECT_ERROR(load_sample(artifact, &model), "no symbol 'absent'");
  artifact.host_code_size = 0;
  EXPECT_ERROR(load_sample(artifact, &model), "not an ELF file");
}

// The system's loader would reuse a library for a path that it knows. There are also more models
// here than descriptors.
static void every_model_gets_its_own_code(void) {
  EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
  fr_model *models[48];
  for (size_t i = 0; i < FR_COUNT(models); i++) {
    EXPECT_OK(load_sample(sample_weighted(), &models[i]));
    for (size_t j = 0; j < i; j++)
      EXPECT(models[i]->init != models[j]->init);
  }
  for (size_t i = 0; i < FR_COUNT(models); i++)
    fr_model_destroy(models[i]);
}

int main(void) {
  checksum_is_xxh64();
  json_is_parsed();
  the_description_survives();
  fr_artifact artifact = sample_weighted();
  void *bytes;
  size_t size;
  EXPECT_OK(fr_artifact_encode(&artifact, &bytes, &size));
  damage_is_noticed(bytes, size);
  any_manifest_is_safe_to_read(bytes, size);
  free(bytes);
  other_machines_code_is_refused();
  every_model_gets_its_own_code();
  return 0;
}
