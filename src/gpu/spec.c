#include "gpu/spec.h"

#include "base/numbers.h"
#include "gpu/words.h"

#include <stdio.h>

enum { MAX_INDEX_DIGITS = 2 }; // a longer number, such as 4090, is part of a name

const char *gnl_device_type_name(gnl_device_type type) {
    static const char *const names[] = {"discrete", "integrated", "virtual", "cpu"};
    return (size_t)type < COUNT_OF(names) ? names[type] : "unknown";
}

const char *gnl_backend_name(gnl_backend backend) {
    static const char *const names[] = {"any", "metal", "d3d12", "vulkan", "gl"};
    return (size_t)backend < COUNT_OF(names) ? names[backend] : "unknown";
}

gnl_device_spec gnl_device_id_to_spec(gnl_device_id id) {
    gnl_device_spec spec;
    snprintf(spec.text, sizeof spec.text, "%s:%lu", gnl_device_type_name(id.type), (unsigned long)id.index);
    return spec;
}

static bool is_separator(char letter) {
    return letter == '@' || letter == ':' || letter == '/' || letter == ',' || letter == ' ';
}

// Removes a back end that is the first word, the last, or the only one.
static gnl_backend take_backend(span *words) {
    static const struct {
        const char *name;
        gnl_backend backend;
    } spellings[] = {
        {"vulkan", GNL_BACKEND_VULKAN}, {"metal", GNL_BACKEND_METAL}, {"d3d12", GNL_BACKEND_D3D12},
        {"dx12", GNL_BACKEND_D3D12},    {"gl", GNL_BACKEND_GL},       {"opengl", GNL_BACKEND_GL},
        {"gles", GNL_BACKEND_GL},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        span name = span_of(spellings[i].name);
        if (words_equal(*words, name)) {
            words->length = 0;
            return spellings[i].backend;
        }
        if (words->length <= name.length)
            continue;
        size_t rest = words->length - name.length - 1;
        if (is_separator(words->data[rest]) && words_equal((span){words->data + rest + 1, name.length}, name))
            *words = words_trim((span){words->data, rest});
        else if (is_separator(words->data[name.length]) && words_equal((span){words->data, name.length}, name))
            *words = words_trim((span){words->data + name.length + 1, rest});
        else
            continue;
        return spellings[i].backend;
    }
    return GNL_BACKEND_ANY;
}

// What follows a type's name: nothing, ":1", "Gpu" or "Gpu(1)".
static bool parse_type_suffix(span words, gnl_device_type type, device_spec *spec) {
    words_take(&words, "gpu");
    bool indexed = words.length > 0;
    uint64_t index = 0;
    if (indexed) {
        bool bracket = words_take(&words, "(");
        if ((!bracket && !words_take(&words, ":")) || !words_take_number(&words, &index) || index > UINT32_MAX)
            return false;
        if (!span_is(words, bracket ? ")" : ""))
            return false;
    }
    spec->kind = indexed ? SPEC_ID : SPEC_TYPE;
    spec->id = (gnl_device_id){type, (uint32_t)index};
    return true;
}

device_spec spec_parse(const char *source) {
    device_spec spec = {.source = source ? source : ""};
    span words = words_trim(span_of(spec.source));
    spec.backend = take_backend(&words);
    if (words.length == 0 || words_equal(words, span_of("default")) || words_equal(words, span_of("DefaultDevice")))
        return spec;
    if (words_equal(words, span_of("low-power"))) {
        spec.kind = SPEC_LOW_POWER;
        return spec;
    }
    for (gnl_device_type type = GNL_DEVICE_DISCRETE; type <= GNL_DEVICE_CPU; type++) {
        span rest = words;
        if (words_take(&rest, gnl_device_type_name(type)) && parse_type_suffix(rest, type, &spec))
            return spec;
    }
    span rest = words;
    uint64_t card = 0;
    bool is_index = words.length <= MAX_INDEX_DIGITS && words_take_number(&rest, &card) && rest.length == 0;
    spec.kind = is_index ? SPEC_CARD : SPEC_NAME;
    spec.card = (uint32_t)card;
    spec.name = words;
    return spec;
}

bool spec_matches(const device_spec *spec, const gnl_adapter *adapter) {
    if (spec->backend != GNL_BACKEND_ANY && spec->backend != adapter->backend)
        return false;
    switch (spec->kind) {
    case SPEC_TYPE:
        return adapter->id.type == spec->id.type;
    case SPEC_ID:
        return adapter->id.type == spec->id.type && adapter->id.index == spec->id.index;
    case SPEC_CARD:
        return adapter->card == spec->card;
    case SPEC_NAME:
        return words_contain(span_of(adapter->name), spec->name);
    default:
        return true;
    }
}
