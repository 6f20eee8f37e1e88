#include "gpu/tuning_store.h"

#include "gpu/tuning.h"
#include "platform/platform.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>

enum { FORMAT = 1, MAX_FILE_BYTES = 65536 };

// Subgroups and the packed dot product choose other kernels, so a device without them is tuned on its own.
static uint64_t hash_of(const gnl_adapter *adapter) {
    char key[sizeof adapter->name + 64];
    snprintf(key, sizeof key, "%s\n%s\n%" PRIx32 "\n%" PRIx32 "\n%d%d", adapter->name,
             gnl_backend_name(adapter->backend), adapter->vendor_id, adapter->device_id, adapter->features.subgroups,
             adapter->features.packed_dot);
    // FNV-1a, which names files, and so may never change.
    uint64_t hash = 0xcbf29ce484222325U;
    for (const char *at = key; *at; at++)
        hash = (hash ^ (uint8_t)*at) * 0x100000001b3U;
    return hash;
}

text tuning_store_path(const gnl_adapter *adapter) {
    text path = {0};
    platform_variable("XDG_CACHE_HOME", &path);
    if (path.length == 0) {
        platform_variable(HOME_VARIABLE, &path);
        if (path.length > 0)
            text_add(&path, "/.cache");
    }
    if (path.length > 0)
        text_printf(&path, "/gunnel/tuning/%016" PRIx64 ".json", hash_of(adapter));
    if (path.failed)
        text_free(&path);
    return path;
}

char *tuning_store_contents(const gnl_adapter *adapter, const gpu_caps *caps) {
    json_t *knobs = json_object();
    bool complete = true;
    for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++)
        if (caps->tuning.choices[knob])
            complete &= json_object_set_new(knobs, gpu_knobs[knob].name, json_integer(gpu_tuned(caps, knob))) == 0;
    json_t *store = json_pack("{si ss ss ss so}", "format", FORMAT, "adapter", adapter->name, "backend",
                              gnl_backend_name(adapter->backend), "driver", adapter->driver, "knobs", knobs);
    char *contents = store && complete ? json_dumps(store, JSON_INDENT(2)) : NULL;
    json_decref(store);
    return contents;
}

static json_t *read_store(const char *path, gnl_error *fault) {
    uint64_t bytes = 0;
    if (platform_path_kind(path, &bytes) != PATH_FILE || bytes > MAX_FILE_BYTES) {
        error_set(fault, GNL_ERROR_IO, "it is not a file of at most 64 KiB");
        return NULL;
    }
    FILE *file = platform_open(path, "rb");
    if (!file) {
        error_set(fault, GNL_ERROR_IO, "it cannot be read (%s)", strerror(errno));
        return NULL;
    }
    char mark[3];
    if (fread(mark, 1, sizeof mark, file) != sizeof mark || memcmp(mark, "\xef\xbb\xbf", sizeof mark) != 0)
        fseek(file, 0, SEEK_SET);
    json_error_t flaw;
    json_t *store = json_loadf(file, JSON_REJECT_DUPLICATES, &flaw);
    fclose(file);
    if (!store)
        error_set(fault, GNL_ERROR_IO, "it is damaged or not UTF-8 (line %d: %s)", flaw.line, flaw.text);
    return store;
}

// The store's knobs, if it was made for this adapter as it is now.
static json_t *current_knobs(json_t *store, const gnl_adapter *adapter, gnl_error *fault) {
    const char *name = NULL, *driver = NULL;
    json_t *knobs = NULL;
    json_int_t format = json_integer_value(json_object_get(store, "format"));
    if (format > FORMAT)
        error_set(fault, GNL_ERROR_UNSUPPORTED, "a later gunnel wrote it");
    else if (format != FORMAT ||
             json_unpack(store, "{ss ss so}", "adapter", &name, "driver", &driver, "knobs", &knobs) != 0 ||
             !json_is_object(knobs))
        error_set(fault, GNL_ERROR_IO, "it is damaged");
    else if (strcmp(name, adapter->name) != 0 || strcmp(driver, adapter->driver) != 0)
        error_set(fault, GNL_ERROR_UNSUPPORTED, "it was made for another driver (%.200s, %.200s)", name, driver);
    else
        return knobs;
    return NULL;
}

static void load_file(const char *path, const gnl_adapter *adapter, gpu_caps *caps, const gnl_logger *log) {
    gnl_error fault = {0};
    json_t *store = read_store(path, &fault), *knobs = store ? current_knobs(store, adapter, &fault) : NULL;
    if (!knobs)
        log_write(log, GNL_LOG_WARNING, "the tuning in %s is ignored, as %s; run 'gunnel tune' again", path,
                  fault.message);
    for (void *item = json_object_iter(knobs); item; item = json_object_iter_next(knobs, item)) {
        uint64_t value = (uint64_t)json_integer_value(json_object_iter_value(item));
        if (!tuning_set(caps, span_of(json_object_iter_key(item)), value, &fault))
            log_write(log, GNL_LOG_WARNING, "a knob in %s is ignored: %s", path, fault.message);
    }
    json_decref(store);
}

bool tuning_store_load(const gnl_adapter *adapter, gpu_caps *caps, const gnl_logger *log, gnl_error *error) {
    text settings = {0}, path = tuning_store_path(adapter);
    platform_variable("GUNNEL_TUNING", &settings);
    if (!tuning_is_off(text_string(&settings)) && path.length > 0 &&
        platform_path_kind(path.data, NULL) != PATH_MISSING)
        load_file(path.data, adapter, caps, log);
    gnl_error fault = {0};
    bool applied = tuning_apply(caps, text_string(&settings), &fault);
    text_free(&settings);
    text_free(&path);
    return applied || FAIL(error, fault.status, "GUNNEL_TUNING: %s", fault.message);
}
