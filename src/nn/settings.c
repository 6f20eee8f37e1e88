#include "nn/loader.h"

#include <math.h>
#include <stdio.h>

typedef struct setting {
    char key[160];
    const meta_value *value;
} setting;

static setting look_up(const nn_loader *loader, nn_name name) {
    setting found = {0};
    if (nn_is_gguf(loader) && name.gguf)
        snprintf(found.key, sizeof found.key, "%s.%s", loader->architecture, name.gguf);
    else if (!nn_is_gguf(loader) && name.hugging_face)
        snprintf(found.key, sizeof found.key, "%s", name.hugging_face);
    if (found.key[0])
        found.value = checkpoint_meta(loader->source, found.key);
    return found;
}

static void reject(nn_loader *loader, const setting *found, const char *expected) {
    LOADER_FAIL(loader, GNL_ERROR_FORMAT, "the model's setting %s %s %s; download or convert the model again",
                found->key, found->value ? "is not" : "is missing; it should be", expected);
}

bool nn_has_setting(const nn_loader *loader, nn_name name) {
    return look_up(loader, name).value != NULL;
}

uint32_t nn_size(nn_loader *loader, nn_name name, int64_t fallback) {
    setting found = look_up(loader, name);
    const meta_value *value = found.value;
    bool whole =
        value && (value->kind == META_INTEGER || (value->kind == META_REAL && value->real == floor(value->real)));
    if (fallback != NN_REQUIRED && (!value || (whole && value->real == (double)fallback)))
        return (uint32_t)fallback;
    if (whole && value->real >= 1 && value->real <= NN_MAX_SIZE)
        return (uint32_t)value->real;
    reject(loader, &found, "a whole number from 1 to 16,777,216");
    return 1;
}

double nn_real(nn_loader *loader, nn_name name, double fallback) {
    setting found = look_up(loader, name);
    const meta_value *value = found.value;
    if (!value && fallback != NN_REQUIRED)
        return fallback;
    if (value && (value->kind == META_INTEGER || value->kind == META_REAL) && value->real >= 0 && value->real < 1e30)
        return value->real;
    reject(loader, &found, "a finite number, not negative");
    return 1;
}

bool nn_flag(nn_loader *loader, nn_name name, bool fallback) {
    setting found = look_up(loader, name);
    if (found.value && found.value->kind == META_BOOL)
        return found.value->integer != 0;
    if (found.value)
        reject(loader, &found, "true or false");
    return fallback;
}

span nn_string(nn_loader *loader, nn_name name, const char *fallback) {
    setting found = look_up(loader, name);
    if (found.value && found.value->kind == META_STRING)
        return found.value->string;
    if (found.value)
        reject(loader, &found, "a string");
    return span_of(fallback);
}
