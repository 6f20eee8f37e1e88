// Weights are repacked on the GPU, and ggml must never notice.
#include "base/numbers.h"
#include "host.h"

// No byte is the top of an F16 NaN, whose bits a Q3_K scale does not keep.
static uint8_t random_byte(uint64_t *seed) {
    uint8_t byte = (uint8_t)random_next(seed);
    return (byte & 0x7c) == 0x7c ? byte & 0xbf : byte;
}

static void assert_holds(const struct ggml_tensor *tensor, const uint8_t *expected, size_t offset, size_t size) {
    uint8_t *got = test_malloc(size);
    ggml_backend_tensor_get(tensor, got, offset, size);
    bool same = memcmp(got, expected + offset, size) == 0;
    test_free(got);
    if (!same)
        fail_msg("%zu bytes at %zu of a %s tensor differ", size, offset, ggml_type_name(tensor->type));
}

static void scribble(const host *h, enum ggml_type type, int64_t rows, int rounds, uint64_t *seed) {
    struct ggml_context *context = new_context();
    int64_t columns = 3 * ggml_blck_size(type);
    struct ggml_tensor *tensor = ggml_new_tensor_2d(context, type, columns, rows);
    struct ggml_tensor *copy = ggml_dup_tensor(context, tensor);
    struct ggml_tensor *view = ggml_view_2d(context, tensor, columns, rows - 2, tensor->nb[1], tensor->nb[1]);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, h->plugin);
    size_t bytes = ggml_nbytes(tensor);
    uint8_t *shadow = test_malloc(bytes);
    for (size_t i = 0; i < bytes; i++)
        shadow[i] = random_byte(seed);
    ggml_backend_tensor_set(tensor, shadow, 0, bytes);
    for (int round = 0; round < rounds; round++) {
        struct ggml_tensor *through = round % 2 ? view : tensor;
        uint8_t *known = shadow + through->view_offs, value = random_byte(seed);
        size_t offset = random_below(seed, (uint32_t)ggml_nbytes(through));
        size_t size = 1 + random_below(seed, (uint32_t)(ggml_nbytes(through) - offset));
        assert_holds(through, known, offset, size);
        for (size_t i = 0; i < size; i++)
            known[offset + i] = round % 3 ? random_byte(seed) : value;
        if (round % 3)
            ggml_backend_tensor_set(through, known + offset, offset, size);
        else
            ggml_backend_tensor_memset(through, value, offset, size);
    }
    ggml_backend_tensor_copy(tensor, copy);
    assert_holds(tensor, shadow, 0, bytes);
    assert_holds(copy, shadow, 0, bytes);
    ggml_backend_buffer_clear(buffer, 0);
    assert_holds(tensor, memset(shadow, 0, bytes), 0, bytes);
    test_free(shadow);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
}

void any_bytes_of_any_type_come_back(void **state) {
    uint64_t seed = 1;
    for (int type = 0; type < GGML_TYPE_COUNT; type++)
        if (ggml_blck_size(type) > 0)
            scribble(*state, type, 7, 12, &seed);
    // These cross the pieces in which bytes travel.
    scribble(*state, GGML_TYPE_Q4_0, 200003, 3, &seed);
    scribble(*state, GGML_TYPE_F16, 3000001, 3, &seed);
}

typedef struct product {
    struct ggml_context *context;
    struct ggml_tensor *result;
    ggml_backend_buffer_t buffer;
} product;

enum { COLUMNS = 256, ROWS = 5 };

// The last piece goes first.
static product multiply(ggml_backend_t backend, enum ggml_type type, const uint8_t *blocks, size_t piece) {
    product p = {.context = new_context()};
    struct ggml_tensor *weights = ggml_new_tensor_2d(p.context, type, COLUMNS, ROWS);
    struct ggml_tensor *x = ggml_new_tensor_1d(p.context, GGML_TYPE_F32, COLUMNS);
    p.result = ggml_mul_mat(p.context, weights, x);
    p.buffer = ggml_backend_alloc_ctx_tensors(p.context, backend);
    for (size_t end = ggml_nbytes(weights), size; end > 0; end -= size) {
        size = MIN(end, piece);
        ggml_backend_tensor_set(weights, blocks + end - size, end - size, size);
    }
    fill_randomly(x, &(uint64_t){2});
    struct ggml_cgraph *graph = ggml_new_graph(p.context);
    ggml_build_forward_expand(graph, p.result);
    assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
    return p;
}

void weights_sent_in_pieces_multiply_rightly(void **state) {
    const host *h = *state;
    static const enum ggml_type types[] = {GGML_TYPE_Q4_0, GGML_TYPE_Q3_K, GGML_TYPE_Q6_K, GGML_TYPE_IQ3_XXS};
    uint64_t seed = 3;
    float values[COLUMNS * ROWS];
    uint8_t blocks[COLUMNS * ROWS];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = random_signed(&seed);
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        ggml_quantize_chunk(types[t], values, blocks, 0, ROWS, COLUMNS, NULL);
        product both[] = {multiply(h->plugin, types[t], blocks, 37), multiply(h->cpu, types[t], blocks, SIZE_MAX)};
        assert_close(both[0].result, both[1].result, 0.02); // the CPU rounds `x` to 8 bits
        for (size_t i = 0; i < COUNT_OF(both); i++) {
            ggml_backend_buffer_free(both[i].buffer);
            ggml_free(both[i].context);
        }
    }
}

static struct ggml_tensor *convolve_in(ggml_backend_t backend, struct ggml_context *context,
                                       ggml_backend_buffer_t buffer) {
    struct ggml_tensor *filters = ggml_new_tensor_4d(context, GGML_TYPE_F32, 3, 3, 2, 5);
    struct ggml_tensor *image = ggml_new_tensor_3d(context, GGML_TYPE_F32, 9, 7, 2);
    struct ggml_tensor *result =
        ggml_conv_2d(context, ggml_cast(context, filters, GGML_TYPE_F16), image, 1, 1, 1, 1, 1, 1);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, result);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_COMPUTE);
    char *place = ggml_backend_buffer_get_base(buffer);
    for (struct ggml_tensor *t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        assert_int_equal(t->view_src ? ggml_backend_view_init(t) : ggml_backend_tensor_alloc(buffer, t, place), 0);
        place += ggml_backend_buffer_get_size(buffer) / 16;
    }
    fill_randomly(filters, &(uint64_t){4});
    fill_randomly(image, &(uint64_t){5});
    assert_int_equal(ggml_backend_graph_compute(backend, graph), GGML_STATUS_SUCCESS);
    return result;
}

void a_huge_buffer_takes_only_the_memory_that_is_used(void **state) {
    const host *h = *state;
    struct ggml_context *contexts[] = {new_context(), new_context()};
    ggml_backend_buffer_t buffers[] = {ggml_backend_alloc_buffer(h->plugin, (size_t)1 << 40),
                                       ggml_backend_alloc_buffer(h->cpu, MIB)};
    assert_non_null(buffers[0]);
    assert_close(convolve_in(h->plugin, contexts[0], buffers[0]), convolve_in(h->cpu, contexts[1], buffers[1]), 1e-3);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        ggml_backend_buffer_free(buffers[i]);
        ggml_free(contexts[i]);
    }
}

// ggml's RPC server places tensors so, when their rows are a multiple of 512.
void tensors_that_were_never_announced_keep_their_bytes(void **state) {
    const host *h = *state;
    uint64_t seed = 6;
    enum { TENSORS = 3, MOST_BYTES = 512 * 128 * 4 };
    uint8_t *shadow = test_malloc((size_t)TENSORS * MOST_BYTES);
    for (size_t i = 0; i < (size_t)TENSORS * MOST_BYTES; i++)
        shadow[i] = random_byte(&seed);
    for (int type = 0; type < GGML_TYPE_COUNT; type++) {
        if (ggml_blck_size(type) == 0 || !ggml_is_quantized(type))
            continue;
        struct ggml_context *context = new_context();
        struct ggml_tensor *tensors[TENSORS];
        size_t bytes = 128 * ggml_row_size(type, 512);
        ggml_backend_buffer_t buffer = ggml_backend_alloc_buffer(h->plugin, TENSORS * bytes);
        for (size_t i = 0; i < TENSORS; i++) {
            tensors[i] = ggml_new_tensor_2d(context, type, 512, 128);
            tensors[i]->buffer = buffer;
            tensors[i]->data = (char *)ggml_backend_buffer_get_base(buffer) + i * bytes;
            ggml_backend_tensor_set(tensors[i], shadow + i * bytes, 0, bytes);
        }
        for (size_t i = 0; i < TENSORS; i++)
            assert_holds(tensors[i], shadow + i * bytes, 0, bytes);
        ggml_backend_buffer_free(buffer);
        ggml_free(context);
    }
    test_free(shadow);
}
