// Reads the module attributes that lib/targets/llvm/to_llvm.c writes.
#include "lib/compiler/describe.h"
#include "lib/passes/passes.h"
#include "lib/targets/llvm/passes.h"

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

static fr_device_ref read_device(MlirAttribute gpu) {
  return gpu.ptr ? (fr_device_ref){FR_DEVICE_GPU, (int32_t)mlirIntegerAttrGetValueInt(gpu)}
                 : (fr_device_ref){FR_DEVICE_CPU, 0};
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
                                .device = read_device(member(buffer, "device")),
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

static void read_gpu_kernels(fr_arena *arena, MlirAttribute list, fr_artifact_gpu *gpu) {
  fr_artifact_kernel *kernels = FR_NEW(arena, fr_artifact_kernel, length(list));
  for (size_t i = 0; i < length(list); i++) {
    MlirAttribute kernel = item(list, i), parameters = member(kernel, "parameters");
    size_t count = (size_t)mlirDenseArrayGetNumElements(parameters);
    int64_t *sizes = FR_NEW(arena, int64_t, count);
    for (size_t p = 0; p < count; p++)
      sizes[p] = mlirDenseI64ArrayGetElement(parameters, (intptr_t)p);
    kernels[i] = (fr_artifact_kernel){text_of(member(kernel, "name")),
                                      number_in(kernel, "site"),
                                      sizes,
                                      count,
                                      mlirBoolAttrGetValue(member(kernel, "can_fail")),
                                      number_in(kernel, "device")};
  }
  gpu->kernels = kernels;
  gpu->kernel_count = length(list);
}

static const int64_t *read_numbers(fr_arena *arena, MlirAttribute list) {
  int64_t *numbers = FR_NEW(arena, int64_t, length(list));
  for (size_t i = 0; i < length(list); i++)
    numbers[i] = mlirIntegerAttrGetValueInt(item(list, i));
  return numbers;
}

fr_artifact fr_describe_artifact(fr_arena *arena, const fr_cpu *cpu, MlirOperation module) {
  MlirAttribute state = fr_get_attr(module, FR_ATTR_STATE);
  fr_artifact artifact = {.architecture = cpu->architecture,
                          .init_symbol = text_of(fr_get_attr(module, FR_ATTR_INIT)),
                          .state_sizes = read_numbers(arena, state),
                          .state_devices =
                              read_numbers(arena, fr_get_attr(module, FR_ATTR_STATE_DEVICES)),
                          .state_count = length(state),
                          .width_report = text_of(fr_get_attr(module, FR_ATTR_WIDTH_REPORT))};
  artifact.weights =
      read_specs(arena, fr_get_attr(module, FR_ATTR_WEIGHTS), &artifact.weight_count);
  read_entries(arena, fr_get_attr(module, FR_ATTR_ENTRIES), &artifact);
  read_sites(arena, fr_get_attr(module, FR_ATTR_SITES), &artifact);
  if (fr_get_attr(module, FR_ATTR_GPU_KERNELS).ptr)
    read_gpu_kernels(arena, fr_get_attr(module, FR_ATTR_GPU_KERNELS), &artifact.gpu);
  list_features(arena, cpu, &artifact);
  return artifact;
}
