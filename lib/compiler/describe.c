// Reads the module attributes that lib/targets/cpu/to_llvm.c writes.
#include "lib/compiler/describe.h"
#include "lib/passes/passes.h"

static MlirAttribute member(MlirAttribute dictionary, const char *name) {
  return mlirDictionaryAttrGetElementByName(dictionary, fr_str(name));
}
static const char *text_of(MlirAttribute string) {
  return string.ptr ? fr_string_of_attr(string) : NULL;
}
static int64_t number_in(MlirAttribute dictionary, const char *name) {
  return mlirIntegerAttrGetValueInt(member(dictionary, name));
}
static size_t length(MlirAttribute array) { return (size_t)mlirArrayAttrGetNumElements(array); }
static MlirAttribute item(MlirAttribute array, size_t index) {
  return mlirArrayAttrGetElement(array, (intptr_t)index);
}

static fr_dimension read_dimension(MlirAttribute size) {
  if (mlirAttributeIsAInteger(size))
    return (fr_dimension){.kind = FR_DIMENSION_CONSTANT, .size = mlirIntegerAttrGetValueInt(size)};
  if (member(size, "symbol").ptr)
    return (fr_dimension){.kind = FR_DIMENSION_SYMBOL, .text = text_of(member(size, "symbol"))};
  return (fr_dimension){.kind = FR_DIMENSION_EXPRESSION,
                        .text = text_of(member(size, "expression"))};
}

static const fr_tensor_spec *read_specs(fr_arena *arena, MlirAttribute buffers, size_t *count) {
  *count = length(buffers);
  fr_tensor_spec *specs = FR_NEW(arena, fr_tensor_spec, *count);
  for (size_t i = 0; i < *count; i++) {
    MlirAttribute buffer = item(buffers, i), sizes = member(buffer, "sizes");
    fr_dimension *dimensions = FR_NEW(arena, fr_dimension, length(sizes));
    for (size_t d = 0; d < length(sizes); d++)
      dimensions[d] = read_dimension(item(sizes, d));
    specs[i] = (fr_tensor_spec){.name = text_of(member(buffer, "name")),
                                .dtype = fr_dtype_from_name(text_of(member(buffer, "dtype"))),
                                .is_mutable = mlirBoolAttrGetValue(member(buffer, "mutable")),
                                .rank = (int32_t)length(sizes),
                                .dimensions = dimensions};
  }
  return specs;
}

static void read_entries(fr_arena *arena, MlirAttribute list, fr_artifact *artifact) {
  fr_artifact_entry *entries = FR_NEW(arena, fr_artifact_entry, length(list));
  for (size_t i = 0; i < length(list); i++) {
    MlirAttribute entry = item(list, i);
    fr_signature *signature = &entries[i].signature;
    signature->name = text_of(member(entry, "name"));
    signature->arguments =
        read_specs(arena, member(entry, "arguments"), &signature->argument_count);
    signature->results = read_specs(arena, member(entry, "results"), &signature->result_count);
    entries[i].symbol = text_of(member(entry, "symbol"));
    entries[i].site = number_in(entry, "site");
  }
  artifact->entries = entries;
  artifact->entry_count = length(list);
}

static void read_sites(fr_arena *arena, MlirAttribute list, fr_artifact *artifact) {
  fr_artifact_site *sites = FR_NEW(arena, fr_artifact_site, length(list));
  for (size_t i = 0; i < length(list); i++) {
    MlirAttribute site = item(list, i);
    sites[i] = (fr_artifact_site){text_of(member(site, "file")), number_in(site, "line"),
                                  number_in(site, "column"), (fr_code)number_in(site, "code"),
                                  text_of(member(site, "message"))};
  }
  artifact->sites = sites;
  artifact->site_count = length(list);
}

static void list_features(fr_arena *arena, const fr_cpu *cpu, fr_artifact *artifact) {
  FR_ARRAY(const char *) features = {0};
  const char *feature;
  for (size_t i = 0; (feature = fr_artifact_testable_feature(cpu->architecture, i)); i++)
    if (fr_cpu_has(cpu, feature))
      FR_PUSH(arena, features, feature);
  artifact->features = features.items;
  artifact->feature_count = features.count;
}

fr_artifact fr_describe_artifact(fr_arena *arena, const fr_cpu *cpu, MlirOperation module) {
  MlirAttribute state = fr_get_attr(module, FR_ATTR_STATE);
  int64_t *state_sizes = FR_NEW(arena, int64_t, length(state));
  for (size_t i = 0; i < length(state); i++)
    state_sizes[i] = mlirIntegerAttrGetValueInt(item(state, i));
  fr_artifact artifact = {.architecture = cpu->architecture,
                          .init_symbol = text_of(fr_get_attr(module, FR_ATTR_INIT)),
                          .state_sizes = state_sizes,
                          .state_count = length(state),
                          .width_report = text_of(fr_get_attr(module, FR_ATTR_WIDTH_REPORT))};
  artifact.weights =
      read_specs(arena, fr_get_attr(module, FR_ATTR_WEIGHTS), &artifact.weight_count);
  read_entries(arena, fr_get_attr(module, FR_ATTR_ENTRIES), &artifact);
  read_sites(arena, fr_get_attr(module, FR_ATTR_SITES), &artifact);
  list_features(arena, cpu, &artifact);
  return artifact;
}
