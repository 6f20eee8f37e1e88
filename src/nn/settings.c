#include "base/numbers.h"
#include "nn/loader.h"

#include <math.h>
#include <stdio.h>

typedef struct setting {
    char key[160];
    bool present;
    meta_value value;
} setting;

static setting look_up_whole(const nn_loader *loader, nn_name name) {
    setting found = {0};
    bool gguf = nn_is_gguf(loader);
    const char *key = gguf ? name.gguf : name.hugging_face;
    if (key)
        snprintf(found.key, sizeof found.key, "%s.%s", gguf ? loader->architecture : "text_config", key);
    const meta_value *value = key ? checkpoint_meta(loader->source, found.key) : NULL;
    if (key && !value && !gguf) {
        snprintf(found.key, sizeof found.key, "%s", key);
        value = checkpoint_meta(loader->source, key);
    }
    found.present = value != NULL;
    if (value)
        found.value = *value;
    for (const nn_default *d = loader->defaults; name.hugging_face && !found.present && d && d->key; d++) {
        found.present = strcmp(d->key, name.hugging_face) == 0 && (!gguf || d->in_gguf);
        found.value = (meta_value){.kind = META_REAL, .real = d->value};
    }
    return found;
}

static setting look_up(const nn_loader *loader, nn_name name) {
    setting found = look_up_whole(loader, name);
    if (found.present && found.value.kind == META_ARRAY && loader->layer < found.value.count)
        found.value = meta_item(&found.value, loader->layer);
    return found;
}

static bool is_number(const meta_value *value) {
    return value->kind == META_INTEGER || value->kind == META_REAL;
}

static void reject(nn_loader *loader, const setting *found, const char *expected) {
    LOADER_FAIL(loader, GNL_ERROR_FORMAT, "the model's setting %s %s %s; download or convert the model again",
                found->key, found->present ? "is not" : "is missing; it should be", expected);
}

bool nn_has_setting(const nn_loader *loader, nn_name name) {
    return look_up(loader, name).present;
}

bool nn_is_list(const nn_loader *loader, nn_name name) {
    setting found = look_up_whole(loader, name);
    return found.present && found.value.kind == META_ARRAY;
}

uint32_t nn_size(nn_loader *loader, nn_name name, int64_t fallback) {
    setting found = look_up(loader, name);
    const meta_value *value = found.present ? &found.value : NULL;
    bool whole = value && is_number(value) && value->real == floor(value->real);
    if (fallback != NN_REQUIRED && (!value || (whole && value->real == (double)fallback)))
        return (uint32_t)fallback;
    if (whole && value->real >= 1 && value->real <= NN_MAX_SIZE)
        return (uint32_t)value->real;
    reject(loader, &found, "a whole number from 1 to 16,777,216");
    return 1;
}

double nn_real(nn_loader *loader, nn_name name, double fallback) {
    setting found = look_up(loader, name);
    const meta_value *value = found.present ? &found.value : NULL;
    if (!value && fallback != NN_REQUIRED)
        return fallback;
    if (value && is_number(value) && value->real >= 0 && value->real < 1e30)
        return value->real;
    reject(loader, &found, "a finite number, not negative");
    return 1;
}

bool nn_flag(nn_loader *loader, nn_name name, bool fallback) {
    setting found = look_up(loader, name);
    if (found.present && found.value.kind == META_BOOL)
        return found.value.integer != 0;
    if (found.present)
        reject(loader, &found, "true or false");
    return fallback;
}

span nn_string(nn_loader *loader, nn_name name, const char *fallback) {
    setting found = look_up(loader, name);
    if (found.present && found.value.kind == META_STRING)
        return found.value.string;
    if (found.present)
        reject(loader, &found, "a string");
    return span_of(fallback);
}

void nn_require(nn_loader *loader, nn_name name, const char *choices) {
    setting found = look_up(loader, name);
    if (!found.present)
        return;
    span given = nn_string(loader, name, "");
    for (const char *choice = choices; *choice; choice += strspn(choice, ", ")) {
        size_t length = strcspn(choice, ",");
        if (length == given.length && memcmp(choice, given.data, length) == 0)
            return;
        choice += length;
    }
    LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                "the model's %s is \"%.*s\", which is not supported for %s; use a model with %s", found.key,
                (int)MIN(given.length, 40), given.data, loader->architecture, choices);
}

void nn_forbid(nn_loader *loader, nn_name name) {
    setting found = look_up(loader, name);
    bool off = found.value.kind == META_BOOL ? !found.value.integer : is_number(&found.value) && found.value.real == 0;
    if (found.present && !off)
        LOADER_FAIL(loader, GNL_ERROR_UNSUPPORTED,
                    "the model sets %s, which is not supported for %s; use a model without it", found.key,
                    loader->architecture);
}

void nn_reals(nn_loader *loader, nn_name name, float *values, uint32_t count) {
    setting found = look_up_whole(loader, name);
    bool fits = found.present && found.value.kind == META_ARRAY && found.value.count == count;
    for (uint32_t i = 0; fits && i < count; i++) {
        meta_value item = meta_item(&found.value, i);
        fits = is_number(&item) && item.real > 0 && item.real < 1e30;
        values[i] = fits ? (float)item.real : 1;
    }
    if (!fits)
        reject(loader, &found, "a list of positive numbers, of the length that the other settings call for");
}
