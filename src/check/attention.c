// Attention, by each of its kernels.
#include "base/numbers.h"
#include "base/plural.h"
#include "check/check.h"

#include <math.h>

typedef struct attention_case {
    uint32_t head_size, heads, key_heads;
    uint32_t cache_rows, first_position, queries;
    uint32_t window;
    bool to_bytes;
} attention_case;

typedef struct attention_data {
    const float *queries, *keys, *values;
    float scale;
    double *weights;
    const float *sinks;
    const uint32_t *last_keys;
    const float *distance_biases;
} attention_data;

static size_t bucket_of(size_t row, size_t key) {
    double apart = fabs((double)key - (double)row);
    return (key > row ? 16 : 0) + (size_t)(apart < 8 ? apart : fmin(8 + 2 * log2(apart / 8), 15));
}

static void reference_head(const attention_case *a, const attention_data *data, size_t row, size_t head, float *out) {
    size_t size = a->head_size, end = data->last_keys[row] + 1;
    size_t own_end = a->first_position + row + 1, first = a->window && own_end > a->window ? own_end - a->window : 0;
    size_t stride = a->key_heads * size, start = head / (a->heads / a->key_heads) * size;
    const float *query = data->queries + (row * a->heads + head) * size;
    double top = -INFINITY;
    for (size_t key = first; key < end; key++) {
        data->weights[key] = data->distance_biases ? data->distance_biases[bucket_of(row, key) * a->heads + head] : 0;
        for (size_t i = 0; i < size; i++)
            data->weights[key] += (double)query[i] * data->keys[key * stride + start + i] * data->scale;
        top = fmax(top, data->weights[key]);
    }
    double total = data->sinks ? exp(data->sinks[head] - top) : 0;
    for (size_t key = first; key < end; key++)
        total += data->weights[key] = exp(data->weights[key] - top);
    for (size_t i = 0; i < size; i++) {
        double sum = 0;
        for (size_t key = first; key < end; key++)
            sum += data->weights[key] * data->values[key * stride + start + i];
        out[i] = (float)(sum / total);
    }
}

// Writes the rows through op_set_rows, after moving each value to one that bytes hold exactly.
static gnl_tensor *byte_cache(check *c, float *values, uint32_t width, uint32_t rows) {
    uint32_t *ids = check_array(c, rows, sizeof *ids);
    for (uint32_t row = 0; ids && row < rows; row++)
        ids[row] = isnan(values[(size_t)row * width]) && row % 2 ? UINT32_MAX : row;
    for (size_t i = 0; i < (size_t)width * rows; i++) {
        size_t block = i / 32;
        float level = i % 32 == block % 32 && !isnan(values[i]) ? 127 : roundf(values[i] * 63);
        values[i] = level * (float)(1 + block % 3) / 256;
    }
    gpu_range memory = check_memory(c, NULL, tensor_q8_row_bytes(width) * rows);
    return op_set_rows(graph_external(&c->graph, TENSOR_Q8, SHAPE(width, rows), memory),
                       check_floats(c, values, SHAPE(width, rows)), check_indices(c, ids, rows));
}

typedef enum attention_extra {
    PLAIN,
    SINKS,
    BYTE_CACHE,
    FLOAT_CACHE,
    PAGED,
    PAGED_APART,
    STEEP,
    BIASED,
    PICTURE,
    PICTURE_IN_RING
} attention_extra;

// The middle third of the queries may be a picture, whose rows all see each other.
static uint32_t last_key_of(const attention_case *a, uint32_t row, attention_extra extra) {
    uint32_t third = a->queries / 3;
    return a->first_position + (extra >= PICTURE && row / third == 1 ? 2 * third - 1 : row);
}

// Queries far past the range of f16, though within its precision, and keys that grow, so that the top score leaps.
static void make_steep(const attention_case *a, float *queries, float *keys, float *scale) {
    size_t key_width = (size_t)a->key_heads * a->head_size;
    for (size_t i = 0; i < (size_t)a->queries * a->heads * a->head_size; i++)
        queries[i] = (i % a->head_size ? roundf(queries[i] * 64) : 256) * 0x1p14F;
    for (size_t i = 0; i < a->cache_rows * key_width; i++)
        keys[i] *= 1 + (float)i / (float)key_width / 20;
    *scale *= 0x1p-20F;
}

// Every query is of sequence 1, whose pages lie in reverse order. Queries apart alternate with sequence 2, the same.
static void scatter_pages(check *c, const attention_case *a, float *keys, float *values, attention_desc *desc) {
    uint32_t count = a->cache_rows / ATTENTION_PAGE;
    size_t page = (size_t)a->key_heads * a->head_size * ATTENTION_PAGE;
    uint32_t *pages = check_array(c, 3 * (size_t)count, sizeof *pages),
             *slots = check_array(c, a->queries, sizeof *slots);
    float *spare = check_array(c, page, sizeof *spare);
    if (!pages || !slots || !spare)
        return;
    for (uint32_t i = 0; i < count; i++)
        pages[count + i] = pages[2 * count + i] = count - 1 - i;
    for (size_t i = 0; i < 2 * (size_t)(count / 2); i++) {
        float *cache = i % 2 ? keys : values, *low = cache + i / 2 * page, *high = cache + (count - 1 - i / 2) * page;
        memcpy(spare, low, page * sizeof *spare);
        memcpy(low, high, page * sizeof *spare);
        memcpy(high, spare, page * sizeof *spare);
    }
    for (uint32_t row = 0; row < a->queries; row++)
        slots[row] = 1 + (desc->apart && row % 2);
    desc->pages = check_indices(c, pages, 3 * count);
    desc->slots = check_indices(c, slots, a->queries);
    desc->slot_pages = count;
    desc->depth = a->cache_rows;
}

static gnl_tensor *upload_cache(check *c, float *values, uint32_t width, uint32_t rows, attention_extra extra) {
    if (extra == FLOAT_CACHE)
        return check_floats(c, values, SHAPE(width, rows));
    return extra == BYTE_CACHE ? byte_cache(c, values, width, rows) : check_halves(c, values, SHAPE(width, rows));
}

// For a picture it also rewrites `last_keys`.
static attention_desc describe(check *c, const attention_case *a, const attention_data *data, attention_extra extra,
                               uint32_t *last_keys) {
    attention_desc desc = {.head_size = a->head_size, .window = a->window, .scale = data->scale};
    desc.ahead = extra >= PICTURE;
    desc.ring = extra == PICTURE_IN_RING;
    // A ring's keys have gone round twice.
    for (uint32_t row = 0, index = a->first_position; desc.ahead && row < MAX(a->queries - 1, 1); row++, index++)
        last_keys[row] = attention_ahead(index + (desc.ring ? 2 * a->cache_rows : 0), last_keys[row] - index);
    desc.sinks = data->sinks ? check_floats(c, data->sinks, SHAPE(a->heads)) : NULL;
    if (data->distance_biases)
        desc.distance_biases = check_floats(c, data->distance_biases, SHAPE(ATTENTION_DISTANCE_BUCKETS * a->heads));
    return desc;
}

// With several queries, the last is padding: it sees nothing, and must give zeros.
static void run_case(check_suite *suite, const attention_case *a, attention_extra extra) {
    static const char *const labels[] = {[PLAIN] = "",
                                         [SINKS] = ", sinks",
                                         [BYTE_CACHE] = ", q8_0 cache",
                                         [FLOAT_CACHE] = ", f32 keys",
                                         [PAGED] = ", paged",
                                         [PAGED_APART] = ", paged, apart",
                                         [STEEP] = ", steep",
                                         [BIASED] = ", biases by distance",
                                         [PICTURE] = ", a picture",
                                         [PICTURE_IN_RING] = ", a picture in a ring"};
    check c = check_begin(suite);
    uint32_t width = a->heads * a->head_size, cache_width = a->key_heads * a->head_size;
    uint32_t live = MAX(a->queries - 1, 1);
    size_t cache_size = (size_t)cache_width * a->cache_rows;
    float *keys = check_random(&c, cache_size, 2), *values = check_random(&c, cache_size, 1);
    float *queries = check_random(&c, (size_t)width * a->queries, 3);
    uint32_t *last_keys = check_array(&c, a->queries, sizeof *last_keys);
    attention_data data = {queries,
                           keys,
                           values,
                           1 / sqrtf((float)a->head_size),
                           check_array(&c, a->cache_rows, sizeof(double)),
                           extra == SINKS ? check_random(&c, a->heads, 9) : NULL,
                           last_keys,
                           extra == BIASED ? check_random(&c, (size_t)ATTENTION_DISTANCE_BUCKETS * a->heads, 4) : NULL};
    float *expected = check_array(&c, (size_t)width * a->queries, sizeof *expected);
    if (keys && values && queries && data.weights && last_keys && expected) {
        if (extra == STEEP)
            make_steep(a, queries, keys, &data.scale);
        for (size_t i = (size_t)(a->first_position + live) * cache_width; i < cache_size; i++)
            keys[i] = values[i] = NAN; // stale rows must not be read
        for (uint32_t row = 0; row < a->queries; row++)
            last_keys[row] = row < live ? last_key_of(a, row, extra) : UINT32_MAX;
        gnl_tensor *key_cache = upload_cache(&c, keys, cache_width, a->cache_rows, extra);
        gnl_tensor *value_cache = upload_cache(&c, values, cache_width, a->cache_rows, extra);
        for (size_t i = 0; i < (size_t)live * a->heads && !c.plans_only; i++)
            reference_head(a, &data, i / a->heads, i % a->heads, expected + i * a->head_size);
        attention_desc desc = describe(&c, a, &data, extra, last_keys);
        if (extra == PAGED || extra == PAGED_APART) {
            desc.apart = extra == PAGED_APART;
            scatter_pages(&c, a, keys, values, &desc);
            key_cache = upload_cache(&c, keys, cache_width, a->cache_rows, extra);
            value_cache = upload_cache(&c, values, cache_width, a->cache_rows, extra);
        }
        gnl_tensor *mixed = op_attention(check_floats(&c, data.queries, SHAPE(width, a->queries)), key_cache,
                                         value_cache, check_indices(&c, last_keys, a->queries), desc);
        check_result(&c, a->to_bytes ? check_through_bytes(&c, mixed) : mixed, expected,
                     a->to_bytes ? CHECK_BYTE_TOLERANCE : CHECK_FLOAT_TOLERANCE);
    }
    check_end(suite, &c, "attention %u/%u heads of %u, %u token%s at %u%s%s%s", a->heads, a->key_heads, a->head_size,
              a->queries, plural(a->queries), a->first_position, a->window ? ", window" : "", labels[extra],
              a->to_bytes ? ", to bytes" : "");
}

void check_attention(check_suite *suite) {
    static const attention_case cases[] = {
        {64, 6, 2, 512, 0, 1, 0, false},      {64, 6, 2, 512, 301, 1, 0, false},   {128, 2, 2, 512, 511, 1, 0, true},
        {80, 4, 1, 300, 200, 1, 70, false},   {64, 8, 2, 5000, 4500, 1, 0, false}, {128, 3, 1, 700, 3, 1, 0, true},
        {256, 2, 1, 900, 850, 1, 333, false}, {64, 6, 2, 200, 0, 150, 0, false},   {128, 2, 1, 200, 61, 70, 0, false},
        {80, 2, 2, 200, 30, 101, 17, false},  {8, 2, 1, 20, 5, 3, 0, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        run_case(suite, &cases[i], PLAIN);
    run_case(suite, &(attention_case){64, 6, 2, 200, 0, 150, 0, false}, PICTURE);
    run_case(suite, &(attention_case){32, 2, 1, 60, 20, 30, 7, false}, PICTURE_IN_RING);
    run_case(suite, &(attention_case){16, 3, 3, 240, 100, 140, 0, false}, BIASED);
    run_case(suite, &(attention_case){64, 2, 1, 120, 30, 60, 0, false}, PLAIN);
    run_case(suite, &(attention_case){32, 4, 2, 700, 600, 1, 0, false}, SINKS);
    run_case(suite, &(attention_case){32, 4, 2, 40, 3, 20, 9, false}, SINKS);
    run_case(suite, &(attention_case){32, 6, 3, 700, 600, 1, 0, false}, BYTE_CACHE);
    run_case(suite, &(attention_case){64, 2, 1, 40, 3, 20, 0, false}, BYTE_CACHE);
    run_case(suite, &(attention_case){16, 2, 1, 40, 3, 20, 0, false}, FLOAT_CACHE);
    run_case(suite, &(attention_case){32, 4, 2, 128, 45, 40, 0, false}, PAGED);
    run_case(suite, &(attention_case){32, 4, 2, 128, 60, 9, 41, true}, PAGED_APART);
    run_case(suite, &(attention_case){32, 4, 2, 704, 607, 3, 0, false}, PAGED_APART);
}

void check_tensor_core_attention(check_suite *suite, bool thorough) {
    run_case(suite, &(attention_case){16, 2, 1, 220, 170, 37, 0, false}, STEEP);
    run_case(suite, &(attention_case){32, 2, 1, 544, 100, 70, 0, false}, SINKS); // in splits
    if (!thorough)
        return;
    run_case(suite, &(attention_case){128, 2, 1, 1024, 870, 60, 500, false}, PAGED);
    run_case(suite, &(attention_case){80, 2, 1, 120, 30, 60, 13, false}, PICTURE);
    run_case(suite, &(attention_case){16, 3, 3, 240, 100, 140, 0, false}, BIASED);
    run_case(suite, &(attention_case){16, 120, 4, 160, 3, 150, 0, false}, PLAIN);
    run_case(suite, &(attention_case){128, 2, 1, 320, 170, 137, 0, false}, STEEP);
    run_case(suite, &(attention_case){256, 2, 1, 320, 170, 70, 100, false}, STEEP);
    run_case(suite, &(attention_case){64, 4, 2, 200, 3, 150, 70, false}, SINKS);
    run_case(suite, &(attention_case){96, 2, 1, 120, 3, 70, 0, false}, BYTE_CACHE);
    run_case(suite, &(attention_case){32, 4, 2, 256, 145, 70, 90, false}, PAGED);
}

void check_tuned_attention(check_suite *suite, knob_use use) {
    if (use == FOR_ONE_TOKEN) {
        run_case(suite, &(attention_case){64, 4, 1, 512, 301, 1, 0, false}, PLAIN);
        run_case(suite, &(attention_case){64, 4, 1, 1500, 1300, 1, 0, false}, PLAIN);
    } else if (use == FOR_MANY_TOKENS) {
        run_case(suite, &(attention_case){64, 2, 1, 200, 61, 70, 0, false}, PLAIN);
    }
}
