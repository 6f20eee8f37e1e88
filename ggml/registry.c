// The plug-in's entry point, and its devices.
#include "base/numbers.h"
#include "card.h"
#include "choice.h"
#include "gpu/native/budget.h"
#include "translate.h"

#include <ggml-impl.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_CARDS = 16 }; // ggml's scheduler takes no more back ends

// ggml asks for a registry with no context, and keeps it until the process ends.
static card cards[MAX_CARDS];
static size_t card_count;

void card_fail(card *c, const gnl_error *error) {
    if (c->failure.status != GNL_OK)
        return;
    c->failure = *error;
    GGML_LOG_ERROR("gunnel: %s\n", error->message);
}

static const char *device_name(ggml_backend_dev_t device) {
    return ((card *)device->context)->name;
}

static const char *device_description(ggml_backend_dev_t device) {
    return gnl_device_name(((card *)device->context)->device);
}

// ggml spells an unknown budget as 0 of 0.
static void device_memory(ggml_backend_dev_t device, size_t *free_bytes, size_t *total_bytes) {
    card *c = device->context;
    pthread_mutex_lock(&c->lock);
    *total_bytes = (size_t)gpu_capabilities(c->device)->max_total_bytes;
    uint64_t budget = gpu_budget_now(c->device);
    *free_bytes = (size_t)(budget - MIN(budget, gnl_device_used_bytes(c->device)));
    pthread_mutex_unlock(&c->lock);
}

// A software adapter counts as a GPU too, or hosts would take it for ggml's own CPU back end.
static enum ggml_backend_dev_type device_type(ggml_backend_dev_t device) {
    bool integrated = gpu_capabilities(((card *)device->context)->device)->kind == GPU_INTEGRATED;
    return integrated ? GGML_BACKEND_DEVICE_TYPE_IGPU : GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void device_properties(ggml_backend_dev_t device, struct ggml_backend_dev_props *properties) {
    *properties = (struct ggml_backend_dev_props){
        .name = device_name(device), .description = device_description(device), .type = device_type(device)};
    device_memory(device, &properties->memory_free, &properties->memory_total);
}

static ggml_backend_t device_backend(ggml_backend_dev_t device, const char *parameters) {
    (void)parameters;
    return backend_create(device->context);
}

static ggml_backend_buffer_type_t device_buffer_type(ggml_backend_dev_t device) {
    return &((card *)device->context)->buffer_type;
}

static bool device_supports_op(ggml_backend_dev_t device, const struct ggml_tensor *node) {
    const card *c = device->context;
    gnl_error why;
    if (translate_supports(gpu_capabilities(c->device), node, &why))
        return true;
    if (c->plans.trace)
        GGML_LOG_INFO("gunnel: declined %s '%s': %s\n", ggml_op_desc(node), node->name, why.message);
    return false;
}

static bool device_supports_buffers(ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
    return type == device_buffer_type(device);
}

static const char *registry_name(ggml_backend_reg_t registry) {
    (void)registry;
    return "gunnel";
}

static size_t registry_device_count(ggml_backend_reg_t registry) {
    (void)registry;
    return card_count;
}

static ggml_backend_dev_t registry_device(ggml_backend_reg_t registry, size_t index) {
    return index < registry_device_count(registry) ? &cards[index].interface : NULL;
}

static struct ggml_backend_reg the_registry = {
    .api_version = GGML_BACKEND_API_VERSION,
    .iface = {.get_name = registry_name, .get_device_count = registry_device_count, .get_device = registry_device}};

static void forward_log(void *user, gnl_log_level level, const char *message) {
    (void)user;
    ggml_log_internal(level == GNL_LOG_WARNING ? GGML_LOG_LEVEL_WARN : GGML_LOG_LEVEL_INFO, "gunnel: %s\n", message);
}

// A card that does not open is named, and the others still serve. A NULL `spec` reads GUNNEL_DEVICE.
static void add_card(const char *spec) {
    if (card_count == MAX_CARDS) {
        GGML_LOG_WARN("gunnel: '%s' is left out, as ggml uses at most %d devices\n", spec, MAX_CARDS);
        return;
    }
    card *c = &cards[card_count];
    gnl_error error;
    c->device = gnl_device_open(
        &(gnl_device_desc){.spec = spec, .limits = getenv("GUNNEL_LIMITS"), .log = {.write = forward_log}}, &error);
    if (!c->device) {
        GGML_LOG_ERROR("gunnel: %s\n", error.message);
        return;
    }
    snprintf(c->name, sizeof c->name, "gunnel%zu", card_count++);
    pthread_mutex_init(&c->lock, NULL);
    c->transfer.device = c->plans.device = c->device;
    const char *trace = getenv("GUNNEL_TRACE");
    c->plans.trace = trace && strcmp(trace, "1") == 0;
    c->buffer_type = buffer_type_create(c);
    c->interface = (struct ggml_backend_device){.iface = {.get_name = device_name,
                                                          .get_description = device_description,
                                                          .get_memory = device_memory,
                                                          .get_type = device_type,
                                                          .get_props = device_properties,
                                                          .init_backend = device_backend,
                                                          .get_buffer_type = device_buffer_type,
                                                          .supports_op = device_supports_op,
                                                          .supports_buft = device_supports_buffers},
                                                .reg = &the_registry,
                                                .context = c};
}

static void add_named_cards(const char *specs) {
    for (const char *next = specs; next;) {
        const char *comma = strchr(next, ',');
        char spec[256];
        snprintf(spec, sizeof spec, "%.*s", (int)strcspn(next, ","), next);
        if (*spec)
            add_card(spec);
        next = comma ? comma + 1 : NULL;
    }
}

static void add_every_gpu(void) {
    gnl_device_list *list = gnl_device_list_all(&(gnl_device_desc){.spec = "default"}, NULL);
    size_t count = list ? cards_to_offer(list) : 1;
    if (count == 1)
        add_card("default"); // which also says what to do about having none
    for (size_t i = 0; count > 1 && i < count; i++)
        add_card(gnl_device_id_to_spec(list->cards[i].adapters[0].id).text);
    gnl_free(list);
}

static void add_cards(void) {
    const char *several = getenv("GUNNEL_DEVICES"), *one = getenv("GUNNEL_DEVICE");
    if (several && *several)
        add_named_cards(several);
    else if (one && *one)
        add_card(NULL);
    else
        add_every_gpu();
}

// ggml changes its structs and renumbers its ops without raising GGML_BACKEND_API_VERSION.
static bool host_matches(void) {
    return strncmp(ggml_version(), GGML_SERIES ".", strlen(GGML_SERIES ".")) == 0 &&
           strcmp(ggml_op_name(GGML_OP_UNARY), "UNARY") == 0 && strcmp(ggml_op_name(GGML_OP_GLU), "GLU") == 0;
}

GNL_API ggml_backend_reg_t ggml_backend_init(void); // NOLINT(misc-use-internal-linkage): ggml looks it up

ggml_backend_reg_t ggml_backend_init(void) {
    if (!host_matches()) {
        GGML_LOG_ERROR("gunnel: this plug-in was built for a ggml %s that differs from this program's %s; "
                       "build it again with GUNNEL_GGML_SOURCE set to the program's own ggml\n",
                       GGML_SERIES, ggml_version());
        return NULL;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_cards);
    return &the_registry;
}
