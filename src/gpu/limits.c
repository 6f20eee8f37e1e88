#include "gpu/limits.h"

#include "base/numbers.h"
#include "gpu/words.h"

enum { SHOWN_LENGTH = 80 };

typedef struct setting {
    const char *name;
    bool *feature; // this, or the next two
    uint64_t *limit;
    uint64_t least;
} setting;

static int shown(span words) {
    return (int)MIN(words.length, SHOWN_LENGTH);
}

static bool lower_feature(const char *name, bool *feature, span value, gnl_error *error) {
    if (span_is(value, "0") || words_equal(value, span_of("false")))
        *feature = false;
    else if (!span_is(value, "1") && !words_equal(value, span_of("true")))
        return FAIL(error, GNL_ERROR_ARGUMENT, "%s takes 0 or 1, not '%.*s'", name, shown(value), value.data);
    return true;
}

static bool parse_amount(span words, uint64_t *amount) {
    if (!words_take_number(&words, amount))
        return false;
    uint64_t unit = 1;
    if (words_take(&words, "KiB"))
        unit = 1024;
    else if (words_take(&words, "MiB"))
        unit = MIB;
    else if (words_take(&words, "GiB"))
        unit = 1024 * MIB;
    return words.length == 0 && checked_multiply(*amount, unit, amount);
}

static bool lower_limit(const setting *target, span value, gnl_error *error) {
    uint64_t amount = 0;
    if (!parse_amount(value, &amount) || amount < target->least)
        return FAIL(error, GNL_ERROR_ARGUMENT, "%s takes a whole number of at least %u, not '%.*s'", target->name,
                    (unsigned)target->least, shown(value), value.data);
    *target->limit = *target->limit ? MIN(*target->limit, amount) : amount; // 0 is unknown
    return true;
}

static bool choose_kernels(gnl_features *features, span value, gnl_error *error) {
    features->gpu_kernels = words_equal(value, span_of("gpu"));
    if (!features->gpu_kernels && !words_equal(value, span_of("own")))
        return FAIL(error, GNL_ERROR_ARGUMENT, "kernels takes gpu or own, not '%.*s'", shown(value), value.data);
    return true;
}

static bool lower_one(gnl_features *features, span item, gnl_error *error) {
    const setting settings[] = {
        {"shader-f16", .feature = &features->f16},
        {"subgroups", .feature = &features->subgroups},
        {"timestamp-query", .feature = &features->timestamps},
        {"packed_4x8_integer_dot_product", .feature = &features->packed_dot},
        {"subgroup-matrix", .feature = &features->subgroup_matrices},
        {"unchecked-kernels", .feature = &features->unchecked_kernels},
        {"memory", NULL, &features->memory_bytes, MIB},
        {"maxBufferSize", NULL, &features->max_buffer_bytes, GPU_BINDING_ALIGNMENT},
        {"maxStorageBufferBindingSize", NULL, &features->max_binding_bytes, GPU_BINDING_ALIGNMENT},
        {"maxStorageBuffersPerShaderStage", NULL, &features->max_bindings, 1},
        {"maxComputeWorkgroupStorageSize", NULL, &features->max_workgroup_bytes, 1},
        {"maxComputeInvocationsPerWorkgroup", NULL, &features->max_threads, 1},
        {"maxComputeWorkgroupSizeX", NULL, &features->max_threads, 1},
        {"maxComputeWorkgroupsPerDimension", NULL, &features->max_groups, 1},
    };
    const char *equals = memchr(item.data, '=', item.length);
    if (!equals)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the limit '%.*s' has no value; write NAME=VALUE, as in shader-f16=0",
                    shown(item), item.data);
    size_t before = (size_t)(equals - item.data);
    span name = words_trim((span){item.data, before});
    span value = words_trim((span){equals + 1, item.length - before - 1});
    if (words_equal(name, span_of("kernels")))
        return choose_kernels(features, value, error);
    for (const setting *target = settings; target < settings + COUNT_OF(settings); target++) {
        if (!words_equal(name, span_of(target->name)))
            continue;
        if (target->feature)
            return lower_feature(target->name, target->feature, value, error);
        if (target->limit)
            return lower_limit(target, value, error);
    }

    text known = {0};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        text_printf(&known, "%s, ", settings[i].name);
    error_set(error, GNL_ERROR_ARGUMENT, "unknown limit '%.*s'; use one of %skernels", shown(name), name.data,
              text_string(&known));
    text_free(&known);
    return false;
}

bool limits_lower(gnl_features *features, const char *limits, gnl_error *error) {
    for (const char *rest = limits ? limits : ""; *rest;) {
        size_t length = strcspn(rest, ",");
        span item = words_trim((span){rest, length});
        if (item.length > 0 && !lower_one(features, item, error))
            return false;
        rest += length + (rest[length] == ',');
    }
    features->subgroup_matrices &= features->f16 && features->subgroups;
    features->max_binding_bytes = MIN(features->max_binding_bytes, features->max_buffer_bytes);
    return true;
}

gpu_caps limits_to_caps(gnl_device_type type, const gnl_features *features) {
    static const gpu_class classes[] = {GPU_DISCRETE, GPU_INTEGRATED, GPU_VIRTUAL, GPU_CPU};
    gpu_caps caps = {
        .kind = type == GNL_DEVICE_CPU && features->gpu_kernels ? GPU_DISCRETE : classes[type],
        .pace = classes[type],
        .f16 = features->f16,
        .subgroups = features->subgroups,
        .timestamps = features->timestamps,
        .offered_dot = features->packed_dot,
        .emulated_dot = features->emulated_dot,
        // Drivers report limits such as 2^31 - 1, but sizes are multiples of 4.
        .max_buffer_bytes = features->max_buffer_bytes / 4 * 4,
        .max_binding_bytes = features->max_binding_bytes / 4 * 4,
        .max_total_bytes = features->memory_bytes,
        .max_bindings = (uint32_t)MIN(features->max_bindings, GPU_MAX_BINDINGS),
        .max_workgroup_bytes = (uint32_t)features->max_workgroup_bytes,
        .max_threads = (uint32_t)features->max_threads,
        .max_groups = (uint32_t)features->max_groups,
        // A CPU adapter gains nothing from a long queue, and would be slow to cancel.
        .queue_depth = type == GNL_DEVICE_CPU ? 2 : 3,
    };
    gpu_choose(&caps, KNOB_INPUT_BITS, 0);
    return caps;
}
