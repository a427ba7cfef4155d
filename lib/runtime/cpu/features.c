// The CPU features that generated code may use, under LLVM's names. Those that only an intrinsic
// reaches (random numbers, hashes, system instructions) are left out: hypervisors often hide
// them, and code that never uses them should still load.
#include "lib/runtime/cpu/features.h"

#include "lib/runtime/text.h"

#include <pthread.h>
#include <string.h>

// The words in which a machine reports its features.
typedef enum feature_word {
  LEAF_1_EDX,
  LEAF_1_ECX,
  LEAF_7_EBX,
  LEAF_7_ECX,
  LEAF_7_EDX,
  LEAF_7_1_EAX,
  LEAF_7_1_EDX,
  AVX10_VERSIONS,
  EXTENDED_ECX,
  HWCAP,
  HWCAP2,
  WORD_COUNT,
} feature_word;

// Bits of XCR0: the registers that the operating system has to save for a feature to be usable.
enum { YMM_STATE = 0x6, ZMM_STATE = 0xe6, APX_STATE = 1 << 19 };

typedef struct feature {
  const char *name;
  feature_word word;
  int bit;
  uint32_t state;
} feature;

static const feature x86_features[] = {
    {"cx8", LEAF_1_EDX, 8, 0},
    {"cmov", LEAF_1_EDX, 15, 0},
    {"sse", LEAF_1_EDX, 25, 0},
    {"sse2", LEAF_1_EDX, 26, 0},
    {"sse3", LEAF_1_ECX, 0, 0},
    {"pclmul", LEAF_1_ECX, 1, 0},
    {"ssse3", LEAF_1_ECX, 9, 0},
    {"fma", LEAF_1_ECX, 12, YMM_STATE},
    {"cx16", LEAF_1_ECX, 13, 0},
    {"sse4.1", LEAF_1_ECX, 19, 0},
    {"sse4.2", LEAF_1_ECX, 20, 0},
    {"crc32", LEAF_1_ECX, 20, 0},
    {"movbe", LEAF_1_ECX, 22, 0},
    {"popcnt", LEAF_1_ECX, 23, 0},
    {"avx", LEAF_1_ECX, 28, YMM_STATE},
    {"f16c", LEAF_1_ECX, 29, YMM_STATE},
    {"bmi", LEAF_7_EBX, 3, 0},
    {"avx2", LEAF_7_EBX, 5, YMM_STATE},
    {"bmi2", LEAF_7_EBX, 8, 0},
    {"avx512f", LEAF_7_EBX, 16, ZMM_STATE},
    {"avx512dq", LEAF_7_EBX, 17, ZMM_STATE},
    {"adx", LEAF_7_EBX, 19, 0},
    {"avx512ifma", LEAF_7_EBX, 21, ZMM_STATE},
    {"avx512cd", LEAF_7_EBX, 28, ZMM_STATE},
    {"avx512bw", LEAF_7_EBX, 30, ZMM_STATE},
    {"avx512vl", LEAF_7_EBX, 31, ZMM_STATE},
    {"avx512vbmi", LEAF_7_ECX, 1, ZMM_STATE},
    {"avx512vbmi2", LEAF_7_ECX, 6, ZMM_STATE},
    {"gfni", LEAF_7_ECX, 8, 0},
    {"vpclmulqdq", LEAF_7_ECX, 10, YMM_STATE},
    {"avx512vnni", LEAF_7_ECX, 11, ZMM_STATE},
    {"avx512bitalg", LEAF_7_ECX, 12, ZMM_STATE},
    {"avx512vpopcntdq", LEAF_7_ECX, 14, ZMM_STATE},
    {"avx512fp16", LEAF_7_EDX, 23, ZMM_STATE},
    {"avxvnni", LEAF_7_1_EAX, 4, YMM_STATE},
    {"avx512bf16", LEAF_7_1_EAX, 5, ZMM_STATE},
    {"avxifma", LEAF_7_1_EAX, 23, YMM_STATE},
    {"movrs", LEAF_7_1_EAX, 31, 0},
    {"avxvnniint8", LEAF_7_1_EDX, 4, YMM_STATE},
    {"avxneconvert", LEAF_7_1_EDX, 5, YMM_STATE},
    {"avxvnniint16", LEAF_7_1_EDX, 10, YMM_STATE},
    {"prefetchi", LEAF_7_1_EDX, 14, 0},
    {"egpr", LEAF_7_1_EDX, 21, APX_STATE},
    {"push2pop2", LEAF_7_1_EDX, 21, APX_STATE},
    {"ppx", LEAF_7_1_EDX, 21, APX_STATE},
    {"ndd", LEAF_7_1_EDX, 21, APX_STATE},
    {"ccmp", LEAF_7_1_EDX, 21, APX_STATE},
    {"nf", LEAF_7_1_EDX, 21, APX_STATE},
    {"cf", LEAF_7_1_EDX, 21, APX_STATE},
    {"zu", LEAF_7_1_EDX, 21, APX_STATE},
    {"avx10.1", AVX10_VERSIONS, 1, ZMM_STATE},
    {"avx10.2", AVX10_VERSIONS, 2, ZMM_STATE},
    {"sahf", EXTENDED_ECX, 0, 0},
    {"lzcnt", EXTENDED_ECX, 5, 0},
    {"sse4a", EXTENDED_ECX, 6, 0},
    {"prfchw", EXTENDED_ECX, 8, 0},
    {"xop", EXTENDED_ECX, 11, YMM_STATE},
    {"fma4", EXTENDED_ECX, 16, YMM_STATE},
    {"tbm", EXTENDED_ECX, 21, 0},
};

static const feature aarch64_features[] = {
    {"fp-armv8", HWCAP, 0, 0},   {"neon", HWCAP, 1, 0},         {"aes", HWCAP, 4, 0},
    {"crc", HWCAP, 7, 0},        {"lse", HWCAP, 8, 0},          {"fullfp16", HWCAP, 10, 0},
    {"rdm", HWCAP, 12, 0},       {"jsconv", HWCAP, 13, 0},      {"complxnum", HWCAP, 14, 0},
    {"rcpc", HWCAP, 15, 0},      {"sha3", HWCAP, 17, 0},        {"dotprod", HWCAP, 20, 0},
    {"sve", HWCAP, 22, 0},       {"fp16fml", HWCAP, 23, 0},     {"lse2", HWCAP, 25, 0},
    {"rcpc-immo", HWCAP, 26, 0}, {"flagm", HWCAP, 27, 0},       {"cmpbr", HWCAP, 33, 0},
    {"fprcvt", HWCAP, 34, 0},    {"sve2p2", HWCAP, 41, 0},      {"sve2", HWCAP2, 1, 0},
    {"sve-aes", HWCAP2, 3, 0},   {"sve-bitperm", HWCAP2, 4, 0}, {"sve-sha3", HWCAP2, 5, 0},
    {"altnzcv", HWCAP2, 7, 0},   {"fptoint", HWCAP2, 8, 0},     {"i8mm", HWCAP2, 13, 0},
    {"bf16", HWCAP2, 14, 0},     {"cssc", HWCAP2, 34, 0},       {"sve2p1", HWCAP2, 36, 0},
    {"mops", HWCAP2, 43, 0},     {"sve-b16b16", HWCAP2, 45, 0}, {"rcpc3", HWCAP2, 46, 0},
    {"lse128", HWCAP2, 47, 0},   {"lut", HWCAP2, 49, 0},        {"faminmax", HWCAP2, 50, 0},
};

static uint64_t host_words[WORD_COUNT];
static uint32_t host_state;

#ifdef __x86_64__
#include <cpuid.h>

const char fr_host_architecture[] = "x86_64";

typedef struct registers {
  unsigned eax, ebx, ecx, edx;
} registers;

// All zero for a leaf that the CPU lacks.
static registers query(unsigned leaf, unsigned subleaf) {
  registers r = {0};
  __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

static void detect_host(void) {
  registers basic = query(1, 0);
  registers structured = query(7, 0);
  registers further = structured.eax >= 1 ? query(7, 1) : (registers){0};
  host_words[LEAF_1_EDX] = basic.edx;
  host_words[LEAF_1_ECX] = basic.ecx;
  host_words[LEAF_7_EBX] = structured.ebx;
  host_words[LEAF_7_ECX] = structured.ecx;
  host_words[LEAF_7_EDX] = structured.edx;
  host_words[LEAF_7_1_EAX] = further.eax;
  host_words[LEAF_7_1_EDX] = further.edx;
  host_words[EXTENDED_ECX] = query(0x80000001, 0).ecx;
  bool has_avx10 = further.edx & (1U << 19);
  unsigned avx10_version = has_avx10 ? query(0x24, 0).ebx & 0x1f : 0;
  host_words[AVX10_VERSIONS] = (UINT64_C(2) << avx10_version) - 1;
  if (basic.ecx & bit_OSXSAVE)
    __asm__ volatile("xgetbv" : "=a"(host_state) : "c"(0) : "edx");
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

const char fr_host_architecture[] = "aarch64";

static void detect_host(void) {
  host_words[HWCAP] = getauxval(AT_HWCAP);
  host_words[HWCAP2] = getauxval(AT_HWCAP2);
}
#else
#error "Ferrule runs on x86-64 and AArch64"
#endif

static const feature *feature_at(const char *architecture, size_t index) {
  if (strcmp(architecture, "x86_64") == 0 && index < FR_COUNT(x86_features))
    return &x86_features[index];
  if (strcmp(architecture, "aarch64") == 0 && index < FR_COUNT(aarch64_features))
    return &aarch64_features[index];
  return NULL;
}

const char *fr_artifact_testable_feature(const char *architecture, size_t index) {
  const feature *row = feature_at(architecture, index);
  return row ? row->name : NULL;
}

static const feature *find_host_feature(const char *name) {
  for (size_t i = 0;; i++) {
    const feature *row = feature_at(fr_host_architecture, i);
    if (!row || strcmp(row->name, name) == 0)
      return row;
  }
}

bool fr_host_has_feature(const char *name) {
  static pthread_once_t detected = PTHREAD_ONCE_INIT;
  pthread_once(&detected, detect_host);
  const feature *row = find_host_feature(name);
  return row && (host_words[row->word] >> row->bit & 1) && (host_state & row->state) == row->state;
}

fr_status fr_check_host_features(const fr_artifact *artifact) {
  if (strcmp(artifact->architecture, fr_host_architecture) != 0)
    return fr_status_create(FR_CODE_UNSUPPORTED,
                            "the model was compiled for %s, but this machine is %s",
                            artifact->architecture, fr_host_architecture);
  fr_text text = {0};
  size_t missing = 0;
  for (size_t i = 0; i < artifact->feature_count; i++) {
    if (fr_host_has_feature(artifact->features[i]))
      continue;
    const feature *row = find_host_feature(artifact->features[i]);
    fr_text_format(&text, "%s%s%s",
                   missing++ ? ", " : "the model needs CPU features that this machine lacks: ",
                   artifact->features[i], row ? "" : " (unknown to this runtime)");
  }
  if (!missing)
    return FR_OK;
  fr_text_format(&text, "; compile it on this machine, or with --target naming its CPU");
  return fr_text_into_status(&text, FR_CODE_UNSUPPORTED);
}
