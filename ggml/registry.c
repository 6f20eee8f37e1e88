// The plug-in's entry point, and its one device.
#include "base/numbers.h"
#include "card.h"
#include "translate.h"

#include <ggml-impl.h>
#include <stdlib.h>

// ggml asks for a registry with no context, and keeps it until the process ends.
static card the_card = {.lock = PTHREAD_MUTEX_INITIALIZER};

void card_fail(card *c, const gnl_error *error) {
    if (c->failure.status != GNL_OK)
        return;
    c->failure = *error;
    GGML_LOG_ERROR("gunnel: %s\n", error->message);
}

static const char *device_name(ggml_backend_dev_t device) {
    (void)device;
    return CARD_NAME;
}

static const char *device_description(ggml_backend_dev_t device) {
    return gnl_device_name(((card *)device->context)->device);
}

// ggml spells an unknown budget as 0 of 0.
static void device_memory(ggml_backend_dev_t device, size_t *free_bytes, size_t *total_bytes) {
    card *c = device->context;
    pthread_mutex_lock(&c->lock);
    *total_bytes = (size_t)gpu_capabilities(c->device)->max_total_bytes;
    *free_bytes = *total_bytes - MIN(*total_bytes, (size_t)gpu_allocated_bytes(c->device));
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
    return ((card *)registry->context)->device != NULL;
}

static ggml_backend_dev_t registry_device(ggml_backend_reg_t registry, size_t index) {
    return index < registry_device_count(registry) ? &((card *)registry->context)->interface : NULL;
}

static struct ggml_backend_reg the_registry = {
    .api_version = GGML_BACKEND_API_VERSION,
    .iface = {.get_name = registry_name, .get_device_count = registry_device_count, .get_device = registry_device},
    .context = &the_card};

static void forward_log(void *user, gnl_log_level level, const char *message) {
    (void)user;
    ggml_log_internal(level == GNL_LOG_WARNING ? GGML_LOG_LEVEL_WARN : GGML_LOG_LEVEL_INFO, "gunnel: %s\n", message);
}

static void open_card(card *c) {
    gnl_error error;
    c->device =
        gnl_device_open(&(gnl_device_desc){.limits = getenv("GUNNEL_LIMITS"), .log = {.write = forward_log}}, &error);
    if (!c->device) {
        GGML_LOG_ERROR("gunnel: %s\n", error.message);
        return;
    }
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
    pthread_mutex_lock(&the_card.lock);
    if (!the_card.device)
        open_card(&the_card);
    pthread_mutex_unlock(&the_card.lock);
    return &the_registry;
}
