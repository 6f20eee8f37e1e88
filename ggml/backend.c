// ggml's stream of work.
#include "card.h"
#include "native/wait.h"

#include <ggml-impl.h>
#include <stdlib.h>

static const char *backend_name(ggml_backend_t backend) {
    return ((card *)backend->context)->name;
}

static void backend_free(ggml_backend_t backend) {
    free(backend);
}

// Without these two, ggml would wait for the queue before each transfer, which keeps its place in the queue anyway.
static void backend_set(ggml_backend_t backend, struct ggml_tensor *tensor, const void *data, size_t offset,
                        size_t size) {
    (void)backend;
    ggml_backend_tensor_set(tensor, data, offset, size);
}

static void backend_get(ggml_backend_t backend, const struct ggml_tensor *tensor, void *data, size_t offset,
                        size_t size) {
    (void)backend;
    ggml_backend_tensor_get(tensor, data, offset, size);
}

static void backend_synchronize(ggml_backend_t backend) {
    card *c = backend->context;
    gnl_error error;
    pthread_mutex_lock(&c->lock);
    if (gpu_in_flight(c->device) > 0 && !wait_until_idle(c->device, &error))
        card_fail(c, &error);
    pthread_mutex_unlock(&c->lock);
}

static enum ggml_status backend_compute(ggml_backend_t backend, struct ggml_cgraph *graph) {
    card *c = backend->context;
    gnl_error error;
    pthread_mutex_lock(&c->lock);
    bool queued = c->failure.status == GNL_OK ? plans_run(&c->plans, graph, &error)
                                              : FAIL(&error, c->failure.status, "%s", c->failure.message);
    pthread_mutex_unlock(&c->lock);
    if (queued)
        return GGML_STATUS_SUCCESS;
    GGML_LOG_ERROR("gunnel: %s\n", error.message);
    return error.status == GNL_ERROR_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}

ggml_backend_t backend_create(card *c) {
    static ggml_guid guid = {0x6e, 0x1b, 0xc4, 0x52, 0x97, 0x0d, 0x4f, 0x3a,
                             0xb8, 0x61, 0x2c, 0xe5, 0x79, 0xa0, 0x13, 0xd6};
    ggml_backend_t backend = malloc(sizeof *backend);
    if (backend)
        *backend = (struct ggml_backend){.guid = &guid,
                                         .iface = {.get_name = backend_name,
                                                   .free = backend_free,
                                                   .set_tensor_async = backend_set,
                                                   .get_tensor_async = backend_get,
                                                   .synchronize = backend_synchronize,
                                                   .graph_compute = backend_compute},
                                         .device = &c->interface,
                                         .context = c};
    return backend;
}
