#include "base/numbers.h"
#include "commands.h"
#include "gunnel/check.h"
#include "output.h"
#include "setup.h"

#include <inttypes.h>

enum { FEATURE_COUNT = 5, LIMIT_COUNT = 6 };

// By WebGPU's names, which --limit takes too.
typedef struct abilities {
    struct {
        const char *name;
        bool offered;
    } features[FEATURE_COUNT];
    struct {
        const char *name;
        uint64_t value;
    } limits[LIMIT_COUNT];
} abilities;

static abilities abilities_of(const gnl_features *has) {
    return (abilities){
        .features = {{"shader-f16", has->f16},
                     {"subgroups", has->subgroups},
                     {"subgroup-matrix", has->subgroup_matrices},
                     {"timestamp-query", has->timestamps},
                     {"packed_4x8_integer_dot_product", has->packed_dot}},
        .limits = {{"maxBufferSize", has->max_buffer_bytes},
                   {"maxStorageBufferBindingSize", has->max_binding_bytes},
                   {"maxStorageBuffersPerShaderStage", has->max_bindings},
                   {"maxComputeWorkgroupStorageSize", has->max_workgroup_bytes},
                   {"maxComputeInvocationsPerWorkgroup", has->max_threads},
                   {"maxComputeWorkgroupsPerDimension", has->max_groups}},
    };
}

// A card is shown as the adapter that would serve.
static const gnl_adapter *shown_adapter(const gnl_device_list *list, size_t card) {
    return list->chosen->card == card ? list->chosen : &list->cards[card].adapters[0];
}

// ---- Text ----

static void print_adapter(const gnl_adapter *adapter) {
    printf("   type      %s (--device %s)\n", gnl_device_type_name(adapter->id.type),
           gnl_device_id_to_spec(adapter->id).text);
    printf("   back end  %s\n   driver    %s\n   features ", gnl_backend_name(adapter->backend),
           *adapter->driver ? adapter->driver : "not stated");
    abilities has = abilities_of(&adapter->features);
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        if (has.features[i].offered)
            printf(" %s", has.features[i].name);
    uint64_t memory = adapter->features.memory_bytes;
    if (memory)
        printf("\n   memory    %" PRIu64 " MiB for models and their contexts\n", memory / MIB);
    else
        puts("\n   memory    not stated");
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        printf("   %-10s%-35s%" PRIu64 "\n", i == 0 ? "limits" : "", has.limits[i].name, has.limits[i].value);
    for (size_t i = 0; gnl_adapter_notice(adapter, i); i++)
        printf("   note      %s\n", gnl_adapter_notice(adapter, i));
}

static void print_list(const gnl_device_list *list) {
    for (size_t index = 0; index < list->card_count; index++) {
        const gnl_card *card = &list->cards[index];
        const gnl_adapter *shown = shown_adapter(list, index);
        printf("%s%zu: %s\n", index ? "\n" : "", index, shown->name);
        if (shown == list->chosen)
            printf("   chosen    %s\n", list->reason);
        print_adapter(shown);
        for (const gnl_adapter *other = card->adapters; other < card->adapters + card->adapter_count; other++)
            if (other != shown)
                printf("   also on   %s: %s%s%s\n", gnl_backend_name(other->backend), other->name,
                       *other->driver ? ", " : "", other->driver);
    }
}

// ---- JSON ----

static json_t *adapter_json(const gnl_adapter *adapter) {
    abilities has = abilities_of(&adapter->features);
    json_t *features = json_array();
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        if (has.features[i].offered)
            json_array_append_new(features, json_string(has.features[i].name));
    json_t *limits = json_object();
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        uint64_t value = has.limits[i].value;
        json_object_set_new(limits, has.limits[i].name, json_integer(value > INT64_MAX ? INT64_MAX : (int64_t)value));
    }
    uint64_t memory = MIN(adapter->features.memory_bytes, INT64_MAX);
    json_t *notes = json_array();
    for (size_t i = 0; gnl_adapter_notice(adapter, i); i++)
        json_array_append_new(notes, json_string(gnl_adapter_notice(adapter, i)));
    return json_pack("{sI ss ss ss ss ss sI sI so so so so}", "index", (json_int_t)adapter->card, "name", adapter->name,
                     "spec", gnl_device_id_to_spec(adapter->id).text, "type", gnl_device_type_name(adapter->id.type),
                     "backend", gnl_backend_name(adapter->backend), "driver", adapter->driver, "vendor_id",
                     (json_int_t)adapter->vendor_id, "device_id", (json_int_t)adapter->device_id, "features", features,
                     "limits", limits, "memory_bytes", memory ? json_integer((json_int_t)memory) : json_null(), "notes",
                     notes);
}

static json_t *list_json(const gnl_device_list *list) {
    json_t *devices = json_array();
    for (size_t index = 0; index < list->card_count; index++) {
        const gnl_card *card = &list->cards[index];
        const gnl_adapter *shown = shown_adapter(list, index);
        json_t *others = json_array();
        for (const gnl_adapter *other = card->adapters; other < card->adapters + card->adapter_count; other++)
            if (other != shown)
                json_array_append_new(others, adapter_json(other));
        json_t *entry = adapter_json(shown);
        json_object_set_new(entry, "chosen", json_boolean(shown == list->chosen));
        json_object_set_new(entry, "other_adapters", others);
        json_array_append_new(devices, entry);
    }
    return json_pack("{so sI ss}", "devices", devices, "chosen", (json_int_t)list->chosen->card, "reason",
                     list->reason);
}

// ---- The kernel check ----

static void print_result(void *unused, const char *kernel, bool passed, double error, const char *detail) {
    (void)unused;
    printf("%-6s %-40s error %.2g%s%s\n", passed ? "ok" : "FAILED", kernel, error, detail && *detail ? "  " : "",
           detail ? detail : "");
    fflush(stdout); // so that a driver's crash shows how far the check got
}

static bool check_device(const invocation *call, gnl_error *error) {
    gnl_device *device = setup_open_device(call, (gnl_device_desc){0}, error);
    if (!device)
        return false;
    printf("gunnel %s on %s\n", gnl_version(), gnl_device_name(device));
    print_adapter(gnl_device_describe(device));
    bool passed = gnl_device_check(device, print_result, NULL, error);
    puts(passed ? "All checks passed." : "Some checks FAILED.");
    gnl_device_close(device);
    return passed && output_flush(error);
}

bool command_devices(invocation *call, gnl_error *error) {
    bool as_json = false, check = false;
    const option table[] = {
        {"--json", NULL, OPTION_FLAG, &as_json, .help = "print JSON"},
        {"--check", NULL, OPTION_FLAG, &check, .help = "run the kernels against their references"},
        {0},
    };
    if (!options_parse(call, table, error))
        return false;
    const gnl_device_desc desc = {.spec = call->device, .limits = call->limits, .log = notice_logger()};
    if (check)
        return as_json ? MISUSE(call, error, "give --check or --json, not both") : check_device(call, error);
    gnl_device_list *list = gnl_device_list_all(&desc, error);
    if (!list)
        return false;
    bool done = true;
    if (!list->chosen)
        done = FAIL(error, GNL_ERROR_DEVICE, "%s", list->reason);
    else if (as_json)
        done = output_json(list_json(list), error);
    else
        print_list(list);
    gnl_free(list);
    return done && output_flush(error);
}
