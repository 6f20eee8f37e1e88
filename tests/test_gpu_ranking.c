// Which adapter is chosen, on tables of machines.
#include "base/numbers.h"
#include "gpu/ranking.h"
#include "support/gpu_rig.h"

#include <stdio.h>

enum { F16 = 1, SUBGROUPS = 2, FXC = 4, SMALL = 8, MODERN = F16 | SUBGROUPS, MOST = 8 };

typedef struct row {
    const char *name, *driver;
    gnl_device_type type;
    gnl_backend backend;
    uint32_t vendor, device, flags;
} row;

#define DISCRETE GNL_DEVICE_DISCRETE
#define INTEGRATED GNL_DEVICE_INTEGRATED
#define VIRTUAL GNL_DEVICE_VIRTUAL
#define CPU GNL_DEVICE_CPU
#define VULKAN GNL_BACKEND_VULKAN
#define D3D12 GNL_BACKEND_D3D12
#define GL GNL_BACKEND_GL

static const row uhd = {
    "Intel(R) UHD Graphics 630 (CFL GT2)", "Mesa 24.0.5", INTEGRATED, VULKAN, 0x8086, 0x3e92, MODERN};
static const row uhd_gl = {"Mesa Intel(R) UHD Graphics 630 (CFL GT2)", "4.6", INTEGRATED, GL, 0x8086, 0, 0};
static const row radeon = {"AMD Radeon RX 6800 (RADV NAVI21)", "radv 24.0.5", DISCRETE, VULKAN, 0x1002, 0x73bf, MODERN};
static const row radeon_amd = {"AMD Radeon RX 6800", "AMD 2.0", DISCRETE, VULKAN, 0x1002, 0x73bf, MODERN};
static const row radeon_gl = {"AMD Radeon RX 6800 (radeonsi, navi21)", "4.6", VIRTUAL, GL, 0x1002, 0, 0};
static const row v340 = {"Radeon Pro V340", "radv 24.0.5", DISCRETE, VULKAN, 0x1002, 0x6864, MODERN | SMALL};
static const row p2000 = {"Quadro P2000", "NVIDIA 550.1", DISCRETE, VULKAN, 0x10de, 0x1c30, SUBGROUPS};
static const row p2000_gl = {"Quadro P2000/PCIe/SSE2", "3.3", VIRTUAL, GL, 0x10de, 0, 0};
static const row gtx = {"NVIDIA GeForce GTX 1050", "NVIDIA 550.1", DISCRETE, VULKAN, 0x10de, 0x1c81, SUBGROUPS};
static const row gtx_ti_gl = {"NVIDIA GeForce GTX 1050 Ti/PCIe/SSE2", "3.3", VIRTUAL, GL, 0x10de, 0, 0};
static const row rtx = {"NVIDIA GeForce RTX 4090", "NVIDIA 550.1", DISCRETE, VULKAN, 0x10de, 0x2684, MODERN};
static const row rtx_dxc = {"NVIDIA GeForce RTX 4090", "32.0", DISCRETE, D3D12, 0x10de, 0x2684, MODERN};
static const row rtx_fxc = {"NVIDIA GeForce RTX 4090", "32.0", DISCRETE, D3D12, 0x10de, 0x2684, FXC};
static const row rtx_gl = {"NVIDIA GeForce RTX 4090/PCIe/SSE2", "3.3", VIRTUAL, GL, 0x10de, 0, 0};
static const row virtio = {"Virtio-GPU Venus", "venus 24.0", VIRTUAL, VULKAN, 0x1af4, 0x1050, 0};
static const row lavapipe = {
    "llvmpipe (LLVM 22.1.8, 256 bits)", "llvmpipe Mesa 26.2.3", CPU, VULKAN, 0x10005, 0, MODERN};
static const row old_lavapipe = {
    "llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe Mesa 9.3.6", CPU, VULKAN, 0x10005, 0, MODERN};
static const row llvmpipe = {"llvmpipe (LLVM 15.0.6, 256 bits)", "4.5 Mesa 22.3.6", CPU, GL, 0x10005, 0, 0};

typedef struct machine {
    const row *rows[MOST + 1]; // ends with NULL
    candidate candidates[MOST];
    size_t count;
} machine;

static void survey_rows(machine *box) {
    for (box->count = 0; box->rows[box->count]; box->count++) {
        const row *from = box->rows[box->count];
        candidate *entry = &box->candidates[box->count];
        *entry = (candidate){
            .listed = (uint32_t)box->count,
            .adapter = {.id.type = from->type,
                        .backend = from->backend,
                        .vendor_id = from->vendor,
                        .device_id = from->device,
                        .fxc = from->flags & FXC,
                        .features = {.f16 = from->flags & F16,
                                     .subgroups = from->flags & SUBGROUPS,
                                     .max_binding_bytes = from->flags & SMALL ? 128 * MIB : 2048 * MIB}},
        };
        snprintf(entry->adapter.name, sizeof entry->adapter.name, "%s", from->name);
        snprintf(entry->adapter.driver, sizeof entry->adapter.driver, "%s", from->driver);
    }
    ranking_sort(box->candidates, box->count);
}

static candidate *pick(machine *box, const char *source) {
    device_spec spec = spec_parse(source);
    return ranking_pick(box->candidates, box->count, &spec);
}

static const row *picked_row(machine *box, const char *source) {
    const candidate *picked = pick(box, source);
    return picked ? box->rows[picked->listed] : NULL;
}

static void shuffle(machine *box, uint64_t *seed) {
    for (size_t i = box->count; i > 1; i--) {
        size_t other = random_below(seed, (uint32_t)i);
        const row *moved = box->rows[other];
        box->rows[other] = box->rows[i - 1];
        box->rows[i - 1] = moved;
    }
    survey_rows(box);
}

static void test_the_default_in_any_listing_order(void **state) {
    (void)state;
    const struct {
        const row *rows[MOST + 1]; // the winner first
        uint32_t cards;
        const char *reason;
    } cases[] = {
        {{&radeon, &uhd}, 2, "type"},
        {{&v340, &p2000}, 2, "shader-f16"},
        {{&gtx, &uhd}, 2, "type"},
        {{&p2000}, 1, "only"},
        {{&p2000, &p2000_gl, &lavapipe, &llvmpipe}, 2, "type"},
        {{&rtx, &v340}, 2, "bindings"},
        {{&radeon, &radeon_amd, &radeon_gl, &uhd, &uhd_gl}, 2, "type"},
        {{&gtx, &gtx_ti_gl}, 2, "type"},
        {{&uhd_gl, &virtio, &lavapipe}, 3, "type"},
        {{&virtio, &lavapipe}, 2, "type"},
        {{&lavapipe, &old_lavapipe, &llvmpipe, &lavapipe}, 1, "no GPU"},
        {{&rtx, &rtx, &rtx_gl}, 2, "listed first"},
        {{&rtx_dxc, &rtx, &rtx_gl}, 1, "only"},
        {{&rtx_dxc, &rtx_dxc, &rtx, &rtx, &rtx_gl}, 2, "listed first"},
        {{&rtx, &rtx_fxc, &rtx_gl}, 1, "only"},
        {{&rtx_fxc, &rtx_gl, &uhd}, 2, "type"},
    };
    uint64_t seed = 1;
    device_spec spec = spec_parse(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        machine box;
        memcpy((void *)box.rows, (const void *)cases[i].rows, sizeof box.rows);
        survey_rows(&box);
        for (int round = 0; round < 30; round++) {
            if (picked_row(&box, NULL) != cases[i].rows[0])
                fail_msg("case %zu chose %s", i, box.candidates[0].adapter.name);
            assert_int_equal(box.candidates[box.count - 1].adapter.card + 1, cases[i].cards);
            assert_contains(ranking_reason(box.candidates, box.count, &spec, pick(&box, NULL)), cases[i].reason);
            shuffle(&box, &seed);
        }
    }
}

static void test_specs_select(void **state) {
    (void)state;
    machine box = {.rows = {&llvmpipe, &uhd, &p2000, &lavapipe, &rtx_fxc, &rtx, &virtio, &uhd_gl}};
    survey_rows(&box);
    const struct {
        const char *spec;
        const row *wanted;
    } cases[] = {
        {"", &rtx},
        {" Default\r\n", &rtx},
        {"discrete", &rtx},
        {"DISCRETE:1", &p2000},
        {"DiscreteGpu(1)", &p2000},
        {"discrete:2", NULL},
        {"IntegratedGpu(0)", &uhd},
        {"low-power", &uhd},
        {"virtual", &virtio},
        {"Cpu", &lavapipe},
        {"cpu@gl", &llvmpipe},
        {"OpenGL:cpu", &llvmpipe},
        {"cpu gl", &llvmpipe},
        {"gl", &uhd_gl},
        {"low-power@dx12", &rtx_fxc},
        {"discrete:0@D3D12", &rtx_fxc},
        {"discrete:1@d3d12", NULL},
        {"metal", NULL},
        {"1", &p2000},
        {"2@gl", &uhd_gl},
        {"5", NULL},
        {"4090", &rtx},
        {"quadro p2", &p2000},
        {"uhd graphics/gl", &uhd_gl},
        {"virtio", &virtio},
        {"discrete:", NULL},
        {"discrete:-1", NULL},
        {"discrete:4294967296", NULL},
        {"DiscreteGpu(0", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (picked_row(&box, cases[i].spec) != cases[i].wanted)
            fail_msg("'%s' chose the wrong adapter", cases[i].spec);

    for (size_t i = 0; i < box.count; i++) {
        const gnl_adapter *adapter = &box.candidates[i].adapter;
        assert_int_equal(pick(&box, gnl_device_id_to_spec(adapter->id).text)->adapter.card, adapter->card);
    }
}

static void test_identical_cards_keep_their_order(void **state) {
    (void)state;
    machine box = {.rows = {&rtx, &rtx, &rtx_fxc, &rtx_fxc}};
    survey_rows(&box);
    ranking_sort(box.candidates, box.count);
    assert_int_equal(pick(&box, "discrete:0")->listed, 0);
    assert_int_equal(pick(&box, "discrete:1")->listed, 1);
    assert_int_equal(pick(&box, "discrete:1@d3d12")->listed, 3);
}

static void test_failures_go_down_the_ranking_but_keep_to_the_spec(void **state) {
    (void)state;
    machine box = {.rows = {&lavapipe, &uhd, &rtx_fxc, &rtx}};
    survey_rows(&box);
    const row *const order[] = {&rtx, &rtx_fxc, &uhd, &lavapipe};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        assert_ptr_equal(picked_row(&box, NULL), order[i]);
        assert_ptr_equal(picked_row(&box, "discrete"), i < 2 ? order[i] : NULL);
        pick(&box, NULL)->failed = true;
    }
    assert_null(pick(&box, NULL));
}

static void test_no_match_lists_what_exists(void **state) {
    (void)state;
    machine box = {.rows = {&lavapipe, &p2000_gl, &p2000}};
    survey_rows(&box);
    gnl_error error;
    device_spec spec = spec_parse("radeon");
    ranking_no_match(box.candidates, box.count, &spec, &error);
    assert_contains(error.message, "'radeon'");
    assert_contains(error.message, "0 or discrete:0 is Quadro P2000 on vulkan, gl; 1 or cpu:0 is llvmpipe");
    ranking_no_match(NULL, 0, &spec, &error);
    assert_contains(error.message, "install");
}

static void test_opengl_starts_only_when_it_could_matter(void **state) {
    (void)state;
    const struct {
        const row *first;
        const char *spec;
        bool needed;
    } cases[] = {
        {&rtx, "", false},     {&uhd, "", false},         {&rtx, "4090", false}, {&rtx, "gl", true},
        {&rtx, "intel", true}, {&lavapipe, "cpu", false}, {&lavapipe, "", true}, {&lavapipe, "0", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        machine box = {.rows = {cases[i].first}};
        survey_rows(&box);
        device_spec spec = spec_parse(cases[i].spec);
        assert_int_equal(ranking_needs_gl(&spec, pick(&box, cases[i].spec)), cases[i].needed);
    }
}

static void test_fxc_comes_with_its_remedy(void **state) {
    (void)state;
    machine box = {.rows = {&rtx_fxc, &rtx}};
    survey_rows(&box);
    assert_contains(gnl_adapter_notice(&pick(&box, "d3d12")->adapter, 0), "dxcompiler.dll and dxil.dll");
    gnl_adapter best = pick(&box, NULL)->adapter;
    best.features.timestamps = true;
    assert_null(gnl_adapter_notice(&best, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_default_in_any_listing_order),
        cmocka_unit_test(test_specs_select),
        cmocka_unit_test(test_identical_cards_keep_their_order),
        cmocka_unit_test(test_failures_go_down_the_ranking_but_keep_to_the_spec),
        cmocka_unit_test(test_no_match_lists_what_exists),
        cmocka_unit_test(test_opengl_starts_only_when_it_could_matter),
        cmocka_unit_test(test_fxc_comes_with_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
