// Finds the fastest kernel shapes for a GPU, and stores them where every native program finds them.
#include "commands.h"
#include "gpu/tuning.h"
#include "gpu/tuning_store.h"
#include "hub/platform.h"
#include "locate.h"
#include "native/files.h"
#include "output.h"
#include "setup.h"
#include "tune/model_layer.h"
#include "tune/search.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

// ---- The store ----

// A folder that cannot be made shows when the file is opened.
static void make_parents(char *path) {
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        platform_make_folder(path);
        *slash = '/';
    }
}

// Readers see the old file or the new one, never a part.
static bool replace_file(char *path, const char *contents, gnl_error *error) {
    text draft = {0};
    text_printf(&draft, "%s.%016" PRIx64, path, platform_random());
    if (draft.failed)
        return FAIL_MEMORY(error);
    make_parents(path);
    FILE *file = platform_open(draft.data, "wb");
    bool written = file && fprintf(file, "%s\n", contents) >= 0 && platform_sync(file);
    written = file && fclose(file) == 0 && written && platform_move(draft.data, path);
    if (!written) {
        error_set(error, GNL_ERROR_IO, "cannot write %s (%s); make room or allow it, or set XDG_CACHE_HOME", path,
                  strerror(errno));
        platform_remove(draft.data);
    }
    text_free(&draft);
    return written;
}

static bool save(const gnl_device *device, const gpu_caps *caps, text *path, gnl_error *error) {
    char *contents = tuning_store_contents(gnl_device_describe(device), caps);
    bool saved = contents ? replace_file(path->data, contents, error) : FAIL_MEMORY(error);
    free(contents);
    if (saved)
        notice("[stored in %s]", path->data);
    return saved;
}

static bool forget(const text *path, gnl_error *error) {
    return path->length == 0 || platform_remove(path->data) || errno == ENOENT ||
           FAIL(error, GNL_ERROR_IO, "cannot remove %s: %s", path->data, strerror(errno));
}

// ---- Reports ----

static void print_knobs(const gpu_caps *caps) {
    printf("%-24s %6s   %s\n", "knob", "value", "candidates, the default first");
    for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++) {
        printf("%-24s %6" PRIu32 "  ", gpu_knobs[knob].name, gpu_tuned(caps, knob));
        for (uint32_t i = 0; i < knob_candidate_count(knob); i++)
            printf(" %u", gpu_knobs[knob].candidates[i]);
        putchar('\n');
    }
}

static bool print_result(void *unused, const search_result *result, gnl_error *error) {
    (void)unused;
    printf("%-24s %6" PRIu32 "   ", gpu_knobs[result->knob].name, result->value);
    if (result->verdict == VERDICT_FAILED)
        printf("FAILED: %s\n", result->detail);
    else
        printf("%.2fx%s\n", result->speed, result->verdict == VERDICT_KEPT ? ", kept" : "");
    return output_flush(error);
}

// ---- The search ----

static bool pick_knobs(invocation *call, const string_list *names, uint32_t *wanted, gnl_error *error) {
    *wanted = names->count ? 0 : UINT32_MAX;
    for (size_t i = 0; i < names->count; i++) {
        gpu_knob knob = tuning_find(span_of(names->items[i]), error);
        if (knob == KNOB_COUNT) {
            call->misused = true;
            return false;
        }
        *wanted |= 1U << knob;
    }
    return true;
}

// Reads the model's headers alone.
static bool read_shape(const invocation *call, layer_shape *shape, gnl_error *error) {
    char *path = locate_model(call->model, NEED_WEIGHTS, error);
    model_files *files = path ? model_files_open(path, true, error) : NULL;
    gnl_model *model =
        files ? model_inspect(model_files_checkpoint(files), &(gnl_model_desc){.quant = call->quant}, error) : NULL;
    if (model)
        *shape = layer_of_model(model);
    gnl_model_free(model);
    model_files_close(files);
    free(path);
    return shape->format != NULL;
}

static bool tune(random_layer *layer, uint32_t wanted, text *path, gnl_error *error) {
    gpu_caps caps = *gpu_capabilities(layer->device);
    if (path && path->length == 0)
        return FAIL(error, GNL_ERROR_IO, "there is no home folder to keep the tuning in; set XDG_CACHE_HOME");
    if (!layer->shape.format)
        layer->shape = layer_for_device(&caps);
    notice("[timing a layer of %s weights, %" PRIu32 " by %" PRIu32 "; other work on the GPU disturbs this]",
           layer->shape.format->name, layer->shape.width, layer->shape.hidden);
    printf("%-24s %6s   %s\n", "knob", "value", "speed beside the best so far");
    // A value that was stored, perhaps for another model, has to beat the default again.
    for (gpu_knob knob = 0; knob < KNOB_COUNT; knob++)
        if (wanted >> knob & 1)
            gpu_choose(&caps, knob, 0);
    return search_knobs(layer, &caps, wanted, print_result, NULL, error) &&
           (!path || save(layer->device, &caps, path, error));
}

bool command_tune(invocation *call, gnl_error *error) {
    bool show = false, reset = false, dry_run = false;
    string_list names = {0};
    const option table[] = {
        {"--knob", "NAME", OPTION_STRINGS, &names, .help = "tune only this knob; may be repeated"},
        {"--dry-run", NULL, OPTION_FLAG, &dry_run, .help = "time the candidates, but store nothing"},
        {"--show", NULL, OPTION_FLAG, &show, .help = "only list the knobs, with the values in use"},
        {"--reset", NULL, OPTION_FLAG, &reset, .help = "only remove what is stored for this GPU"},
        {0},
    };
    uint32_t wanted = 0;
    random_layer layer = {0};
    if (!options_parse(call, table, error) || !pick_knobs(call, &names, &wanted, error))
        return false;
    if (show + reset + (dry_run || names.count > 0 || call->model) > 1)
        return MISUSE(call, error, "--show and --reset each stand alone, and take no model");
    if ((call->model && !read_shape(call, &layer.shape, error)) ||
        !(layer.device = setup_open_device(call, (gnl_device_desc){0}, error)))
        return false;

    text path = tuning_store_path(gnl_device_describe(layer.device));
    if (show)
        print_knobs(gpu_capabilities(layer.device));
    bool done = show || (reset ? forget(&path, error) : tune(&layer, wanted, dry_run ? NULL : &path, error));
    text_free(&path);
    random_layer_free(&layer);
    gnl_device_close(layer.device);
    return done;
}
