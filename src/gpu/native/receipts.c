#include "gpu/native/receipts.h"

#include "gpu/native/device.h"

#include <stdlib.h>

typedef struct ledger {
    uint32_t stamps;    // one for each submit whose dispatches all ran
    uint32_t loops_cut; // not 0 once a kernel's were
} ledger;

typedef struct receipt {
    gpu_readback *readback; // of the ledger
    uint64_t submit;        // 0 while it is spare
    uint32_t stamps;        // that the ledger must have by then
    struct receipt *next;
} receipt;

struct receipts {
    gpu_range ledger;
    driver_range binding; // the same; empty unless loops are checked
    gpu_dispatch stamp;
    uint32_t stamps;
    receipt *list;
};

static const gpu_shader stamp_shader = {
    .name = "receipt",
    .source = "@group(0) @binding(0) var<storage, read_write> stamps: u32;\n"
              "@compute @workgroup_size(1) fn main() { stamps += 1; }\n",
    .binding_count = 1,
    .writable = 1,
};

bool receipts_start(gnl_device *device, bool for_loops, gnl_error *error) {
    receipts *book = device->receipts = calloc(1, sizeof *book);
    if (!book)
        return FAIL_MEMORY(error);
    book->ledger = (gpu_range){gpu_buffer_create(device, sizeof(ledger), error), 0, sizeof(ledger)};
    gpu_pipeline *pipeline = book->ledger.buffer ? gpu_pipeline_get(device, &stamp_shader, error) : NULL;
    if (!pipeline)
        return false;
    device->allocated_bytes -= sizeof(ledger); // callers count only their own
    book->stamp = (gpu_dispatch){pipeline, gpu_bindings_create(device, pipeline, &book->ledger, error), {1, 1}};
    if (for_loops)
        book->binding = (driver_range){book->ledger.buffer->handle, 0, sizeof(ledger)};
    return book->stamp.bindings != NULL;
}

void receipts_stop(gnl_device *device) {
    receipts *book = device->receipts;
    if (!book)
        return;
    while (book->list) {
        receipt *first = book->list;
        book->list = first->next;
        gpu_readback_free(device, first->readback);
        free(first);
    }
    gpu_bindings_free(device, book->stamp.bindings);
    gpu_buffer_free(device, book->ledger.buffer);
    free(book);
    device->receipts = NULL;
}

// ---- Loops ----

const driver_range *receipts_binding(const gnl_device *device) {
    return device->receipts && device->receipts->binding.buffer ? &device->receipts->binding : NULL;
}

// The brace that closes the last entry point, or NULL.
static const char *end_of_main(const char *wgsl) {
    const char *entry = NULL;
    for (const char *found = strstr(wgsl, "@compute"); found; found = strstr(found + 1, "@compute"))
        entry = found;
    int depth = 0;
    for (const char *c = entry; c && *c; c++) {
        depth += (*c == '{') - (*c == '}');
        if (*c == '}' && depth == 0)
            return c;
    }
    return NULL;
}

// llvmpipe counts the rounds of all of a thread's loops together. Once they are spent, each loop ends after one.
// The added lines go last, so that errors keep their line numbers.
void receipts_add_loop_check(const gpu_shader *shader, text *source) {
    const char *end = end_of_main(shader->source);
    if (end) {
        text_append(source, shader->source, (size_t)(end - shader->source));
        text_add(source, "gunnel_check_loops();");
    }
    text_printf(source,
                "%s\n@group(0) @binding(%u) var<storage, read_write> gunnel_ledger: array<u32, 2>;\n"
                "fn gunnel_check_loops() {\n"
                "    let wanted = gunnel_ledger[1] + 2;\n"
                "    var rounds = 0u;\n"
                "    for (; rounds < wanted; rounds++) {}\n"
                "    if (rounds != wanted) { gunnel_ledger[1] = 1; }\n"
                "}\n",
                end ? end : shader->source, (unsigned)shader->binding_count);
}

// ---- Submits ----

static receipt *spare_receipt(gnl_device *device, gnl_error *error) {
    receipt **link = &device->receipts->list;
    while (*link && (*link)->submit != 0)
        link = &(*link)->next;
    if (*link)
        return *link;
    gpu_readback *readback = gpu_readback_create(device, sizeof(ledger), error);
    if (!readback)
        return NULL;
    *link = calloc(1, sizeof **link);
    if (!*link) {
        gpu_readback_free(device, readback);
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    device->allocated_bytes -= sizeof(ledger);
    (*link)->readback = readback;
    return *link;
}

bool receipts_request(gnl_device *device, driver_work *work, gnl_error *error) {
    receipts *book = device->receipts;
    if (!book || work->dispatch_count == 0)
        return true;
    receipt *spare = spare_receipt(device, error);
    driver_buffer *to = spare ? readback_prepare(device, spare->readback, sizeof(ledger), error) : NULL;
    if (!to)
        return false;
    // It joins the others' pass, and so their Metal command buffer. Timed dispatches have a pass each.
    if (!work->timestamp_capacity) {
        device->encoded[work->dispatch_count++] = submit_dispatch_of(&book->stamp);
        book->stamps++;
    }
    work->results[work->result_count++] = (driver_result){{book->ledger.buffer->handle, 0, sizeof(ledger)}, to};
    spare->submit = device->submitted + 1;
    spare->stamps = book->stamps;
    readback_await(spare->readback, spare->submit, sizeof(ledger), false);
    return true;
}

void receipts_check(gnl_device *device) {
    for (receipt *r = device->receipts ? device->receipts->list : NULL; r; r = r->next) {
        const ledger *found = r->submit ? gpu_readback_data(device, r->readback) : NULL;
        if (!found)
            continue;
        r->submit = 0;
        gnl_error fault = {0};
        if (found->stamps != r->stamps)
            error_set(&fault, GNL_ERROR_DEVICE,
                      "%s gave up work that it was given (out of memory, or it ran too long); close other programs "
                      "that use it, or use a smaller model or context",
                      device->adapter.name);
        else if (found->loops_cut)
            error_set(&fault, GNL_ERROR_LIMIT,
                      "the driver of %s ends a thread's loops after 65,535 rounds in all, and a kernel needed more; "
                      "use a GPU or a recent Mesa's lavapipe, or split the work",
                      device->adapter.name);
        faults_record(device, &fault);
    }
}
