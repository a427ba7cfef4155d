// Written by tools/fit_polynomials.py; do not edit.
#include "lib/targets/math/coefficients.h"

// clang-format off

const fr_float_format fr_format_f32 = {
    .bits = 32,
    .fraction_bits = 23,
    .bias = 127,
    .erf_limit = 3.93,
    .ln2 = {0x1.62e43p-1, -0x1.05c61p-29, -0x1.950d88p-54},
    .log2_e = {0x1.715476p+0, 0x1.4ae0cp-26, -0x1.e8883p-52},
    .log10_e = {0x1.bcb7b2p-2, -0x1.5b235ep-27, -0x1.cd5954p-54},
    .log10_2 = {0x1.344136p-2, -0x1.ec10cp-27, -0x1.0cee0ep-54},
    .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .two_thirds = {0x1.555556p-1, -0x1.555556p-26, 0x1.555556p-51},
    .exp = {5, {
        0x1.fffff6p-1, 0x1.fffdc4p-2, 0x1.555a7cp-3,
        0x1.573acep-5, 0x1.0fa26p-7,
    }},
    .expm1 = {5, {
        0x1.fffffep-2, 0x1.5554bp-3, 0x1.555716p-5,
        0x1.12279ep-7, 0x1.6b7372p-10,
    }},
    .x_coth = {2, {
        0x1.55551ep-2, -0x1.6aa3cap-6,
    }},
    .sinh = {3, {
        0x1.555598p-3, 0x1.10f76ap-7, 0x1.ab3f28p-13,
    }},
    .log1p = {8, {
        -0x1.fffffap-2, 0x1.5556f4p-2, -0x1.0004bp-2,
        0x1.98d2aap-3, -0x1.535a1ap-3, 0x1.318388p-3,
        -0x1.2515fap-3, 0x1.65f3fap-4,
    }},
    .log_ratio = {3, {
        0x1.999ap-2, 0x1.245282p-2, 0x1.dfa04ep-3,
    }},
    .sin = {3, {
        -0x1.555542p-3, 0x1.1105fap-7, -0x1.98d75ap-13,
    }},
    .cos = {4, {
        -0x1p-1, 0x1.555548p-5, -0x1.6c0aecp-10,
        0x1.998d68p-16,
    }},
    .asin = {5, {
        0x1.5555c8p-3, 0x1.330208p-4, 0x1.747b26p-5,
        0x1.8c450ap-6, 0x1.595604p-5,
    }},
    .atan = {8, {
        -0x1.5554dcp-2, 0x1.9978eep-3, -0x1.230abp-3,
        0x1.b4dfdcp-4, -0x1.3553fap-4, 0x1.61f786p-5,
        -0x1.0c247cp-6, 0x1.7ec376p-9,
    }},
    .erf_top = {5, {
        0x1.d567dep+0, 0x1.3b1beap-1, 0x1.daf88p-4,
        -0x1.0bd2fcp-6, 0x1.a0dd9ep-8,
    }},
    .erf_bottom = {5, {
        0x1.ap+0, -0x1.232fcep-3, 0x1.020e3ep-2,
        -0x1.625b1ap-6, 0x1.8c9c32p-7,
    }},
    .turn_digits = {8, {
        0x1.45f3p-3, 0x1.b72722p-1, 0x1.529fcp-6,
        0x1.3abe8p-5, 0x1.f534dcp-2, 0x1.c0db6p-2,
        0x1.4acc9ep-1, 0x1.0e41p-4,
    }},
};

const fr_float_format fr_format_f64 = {
    .bits = 64,
    .fraction_bits = 52,
    .bias = 1023,
    .erf_limit = 5.93,
    .ln2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0x1.7b57a079a1934p-111},
    .log2_e = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56, -0x1.60bb8a5442ab9p-110},
    .log10_e = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57, 0x1.ee191f71a3012p-112},
    .log10_2 = {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59, 0x1.22f04d5a618a8p-114},
    .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
    .two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55, 0x1.5555555555555p-109},
    .exp = {11, {
        0x1p+0, 0x1.000000000000bp-1, 0x1.5555555555515p-3,
        0x1.555555555028dp-5, 0x1.11111111213dcp-7, 0x1.6c16c18532732p-10,
        0x1.a01a014c683cep-13, 0x1.a01997b0d5bcap-16, 0x1.71dedb1aa42c5p-19,
        0x1.28af59324bb41p-22, 0x1.adf2a70bc81e5p-26,
    }},
    .expm1 = {11, {
        0x1p-1, 0x1.5555555555559p-3, 0x1.555555555554dp-5,
        0x1.111111110f654p-7, 0x1.6c16c16c1ab04p-10, 0x1.a01a01b003fe8p-13,
        0x1.a01a018e0bd47p-16, 0x1.71ddf80de6009p-19, 0x1.27e51342bed16p-22,
        0x1.af5f2f47c65dcp-26, 0x1.1f1a2600efde9p-29,
    }},
    .x_coth = {5, {
        0x1.555555555553ep-2, -0x1.6c16c16bebbaep-6, 0x1.1566aaf1f3d62p-9,
        -0x1.bbd41b2f6772fp-13, 0x1.6376035ad986dp-16,
    }},
    .sinh = {7, {
        0x1.5555555555556p-3, 0x1.111111111103fp-7, 0x1.a01a01a031b2p-13,
        0x1.71de3a4037616p-19, 0x1.ae646b663c93fp-26, 0x1.6118d5e8b0767p-33,
        0x1.b5318f2fe85ddp-41,
    }},
    .log1p = {20, {
        -0x1.0000000000003p-1, 0x1.5555555555519p-2, -0x1.fffffffffdedcp-3,
        0x1.99999999a1de8p-3, -0x1.55555556e2ddfp-3, 0x1.2492492222bap-3,
        -0x1.fffffef63c31ep-4, 0x1.c71c71e5a015ap-4, -0x1.9999c922f464p-4,
        0x1.745d43b0099ebp-4, -0x1.55507106aa595p-4, 0x1.3b0ae02337b6ep-4,
        -0x1.24dc8c70da3c8p-4, 0x1.11d75874ac03p-4, -0x1.fb68a14d31f15p-5,
        0x1.cfbd4b44b3ec4p-5, -0x1.d17ca445b7994p-5, 0x1.0b56cd75ffdb3p-4,
        -0x1.eaee693f171b6p-5, 0x1.ab4669169045fp-6,
    }},
    .log_ratio = {7, {
        0x1.9999999999b3p-2, 0x1.2492492457d63p-2, 0x1.c71c722d665dbp-3,
        0x1.745ce9e31d99fp-3, 0x1.3b1eec2294ea5p-3, 0x1.0f7fe64b65c11p-3,
        0x1.0e42d5dd6b6dep-3,
    }},
    .sin = {6, {
        -0x1.5555555555543p-3, 0x1.111111110ef22p-7, -0x1.a01a019ae2509p-13,
        0x1.71de346ef7497p-19, -0x1.ae5d968722848p-26, 0x1.5d56dcb4ae82p-33,
    }},
    .cos = {7, {
        -0x1p-1, 0x1.5555555555545p-5, -0x1.6c16c16c143a5p-10,
        0x1.a01a019b627e5p-16, -0x1.27e4f71e3026cp-22, 0x1.1ee94f725ef6fp-29,
        -0x1.8f5f595c9f2f6p-37,
    }},
    .asin = {12, {
        0x1.555555555539p-3, 0x1.333333336e801p-4, 0x1.6db6db427b21ep-5,
        0x1.f1c72c38ab9d2p-6, 0x1.6e89f44844c31p-6, 0x1.1c6be12349627p-6,
        0x1.c6fdcc553f452p-7, 0x1.8ec2b325d20a9p-7, 0x1.abd1f83871c95p-8,
        0x1.3ff2c9841fa12p-6, -0x1.09d00ee2929ffp-6, 0x1.056c4dd610c9cp-5,
    }},
    .atan = {20, {
        -0x1.5555555555526p-2, 0x1.99999999955b7p-3, -0x1.249249237f669p-3,
        0x1.c71c717fd3368p-4, -0x1.745d11aeb9792p-4, 0x1.3b13669d52f3p-4,
        -0x1.110e5140ba72bp-4, 0x1.e1bba79be356dp-5, -0x1.ae5e77fbc997fp-5,
        0x1.82dae92eefd14p-5, -0x1.59a42cbe26e68p-5, 0x1.2c2eb8bcaa177p-5,
        -0x1.e9fb2e6c140cap-6, 0x1.683e294743f7bp-6, -0x1.c7925ed3c2684p-7,
        0x1.d7bcc439a9d21p-8, -0x1.7a3d4c78cbfddp-9, 0x1.b3fffbac45e97p-11,
        -0x1.3f3ac565afe07p-13, 0x1.bbf4bf35dbcaap-17,
    }},
    .erf_top = {12, {
        0x1.d567de26c3c91p+0, 0x1.3a4278466bd5ep+0, 0x1.cefa573327229p-2,
        0x1.b5d1727181521p-6, -0x1.369e71bf73dcp-17, 0x1.54f25bab16c1fp-9,
        0x1.72c94ad8022c1p-10, -0x1.2506cb4763e2ap-14, -0x1.e6e6f6ebf6e3ep-17,
        0x1.fa6bbd18c0276p-18, -0x1.2766d632de8c6p-21, 0x1.2fd3a263f3253p-25,
    }},
    .erf_bottom = {13, {
        0x1.ap+0, 0x1.99e9b03cbda22p-2, 0x1.480f3d49fa251p-2,
        0x1.1c66cadf46637p-6, 0x1.e4f482884824fp-6, -0x1.15c401835a2dbp-10,
        0x1.9b6acb1be86c7p-10, -0x1.bf19f0ee4c333p-14, 0x1.9fe0cee2d5a7cp-15,
        -0x1.b36d070f1a333p-19, 0x1.be4134d73ff61p-21, -0x1.15e6a67f4d32ap-25,
        0x1.74a5461449e56p-28,
    }},
    .turn_digits = {22, {
        0x1.45f306dc9c88p-3, 0x1.529fc2757d1f5p-1, 0x1.a6ee06db14accp-3,
        0x1.3c439041fe514p-3, 0x1.1d5ef5de2b0dbp-1, 0x1.246e3a424dd2ep-1,
        0x1.924bba82746p-10, 0x1.21cfe1deb1cbp-3, 0x1.29a73ee88235ep-2,
        0x1.52ebb4484e99cp-1, 0x1.c09ad17df904ep-2, 0x1.91d639835339cp-3,
        0x1.a4e422fc5defcp-1, 0x1.283b1ff897ffdp-1, 0x1.c0b301fde5e23p-1,
        0x1.6b414da3eda68p-4, 0x1.3f6793e584dbap-1, 0x1.e8c7ecd3cbfd4p-2,
        0x1.6ba93dd63f5fp-3, 0x1.7c5ecf41ce7dep-1, 0x1.4a525d4d7f6bcp-3,
        0x1.b11f8d5d0856p-1,
    }},
};
