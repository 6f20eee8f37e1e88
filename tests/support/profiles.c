#include "support/profiles.h"

#include "base/numbers.h"
#include "platform/platform.h"
#include "support/testing.h"

#include <jansson.h>

#define COMMON_LIMITS                                                                                                  \
    "shader-f16=0,subgroups=0,maxStorageBufferBindingSize=128MiB,maxBufferSize=256MiB,"                                \
    "maxComputeWorkgroupStorageSize=16KiB,maxStorageBuffersPerShaderStage=8,"

const profile default_profile = {"default", COMMON_LIMITS "maxComputeInvocationsPerWorkgroup=256"};
const profile compatibility_profile = {"compatibility", COMMON_LIMITS "maxComputeInvocationsPerWorkgroup=128"};

// Made up, so that each feature is met without the others, beside limits that are no powers of two.
static const profile own_profiles[] = {
    {"f16 alone", "subgroups=0,maxComputeInvocationsPerWorkgroup=640,maxStorageBuffersPerShaderStage=8"},
    {"subgroups alone", "shader-f16=0,maxComputeWorkgroupStorageSize=24KiB,maxStorageBuffersPerShaderStage=11"},
    {"small workgroups", "maxComputeInvocationsPerWorkgroup=256,maxComputeWorkgroupStorageSize=16KiB"},
};

static profile profile_from(const json_t *adapter) {
    static const struct {
        const char *name;
        json_int_t unless_stated;
    } limits[] = {{"maxStorageBufferBindingSize", 1 << 27},
                  {"maxBufferSize", 1 << 28},
                  {"maxComputeWorkgroupStorageSize", 16384},
                  {"maxComputeInvocationsPerWorkgroup", 256},
                  {"maxStorageBuffersPerShaderStage", 8}};
    text spelled = {0};
    text_printf(&spelled, "shader-f16=%d,subgroups=%d", json_is_true(json_object_get(adapter, "shader-f16")),
                json_is_array(json_object_get(adapter, "subgroupSizes")));
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const json_t *stated = json_object_get(adapter, limits[i].name);
        text_printf(&spelled, ",%s=%" JSON_INTEGER_FORMAT, limits[i].name,
                    stated ? json_integer_value(stated) : limits[i].unless_stated);
    }
    profile made;
    snprintf(made.name, sizeof made.name, "%s", json_string_value(json_object_get(adapter, "name")));
    snprintf(made.limits, sizeof made.limits, "%s", text_string(&spelled));
    text_free(&spelled);
    return made;
}

size_t read_profiles(profile profiles[MAX_PROFILES]) {
    const char *path = PROJECT_ROOT "/../shared/adapters.json";
    if (platform_path_kind(path, NULL) == PATH_MISSING) {
        memcpy(profiles, own_profiles, sizeof own_profiles);
        return COUNT_OF(own_profiles);
    }
    json_t *file = json_load_file(path, 0, NULL);
    const json_t *adapters = json_object_get(file, "adapters");
    size_t count = json_array_size(adapters);
    assert_uint_in_range(count, 1, MAX_PROFILES);
    for (size_t i = 0; i < count; i++)
        profiles[i] = profile_from(json_array_get(adapters, i));
    json_decref(file);
    return count;
}
