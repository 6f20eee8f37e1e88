#include "setup.h"

#include "hub/platform.h"
#include "locate.h"
#include "output.h"
#include "platform/platform.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static gnl_model_desc model_asked_for(const setup *self, const invocation *call) {
    return (gnl_model_desc){.path = self->path,
                            .quant = call->quant,
                            .kv_cache = call->kv_cache,
                            .no_tokenizer = self->no_tokenizer,
                            .mmproj = call->mmproj,
                            .lora = call->lora};
}

static bool find(setup *self, const invocation *call, bool with_tokenizer, gnl_error *error) {
    self->path = locate_seeing_model(call->model, NEED_WEIGHTS, call->wants_pictures && !call->mmproj, error);
    gnl_model_desc desc = model_asked_for(self, call);
    desc.no_tokenizer = !with_tokenizer;
    self->model = self->path ? gnl_model_inspect(&desc, error) : NULL;
    return self->model != NULL;
}

bool setup_find(setup *self, const invocation *call, gnl_error *error) {
    return find(self, call, false, error);
}

bool setup_find_writer(setup *self, const invocation *call, gnl_error *error) {
    if (!find(self, call, true, error))
        return false;
    const gnl_model_info *model = gnl_model_describe(self->model);
    if (model->transcribes)
        return FAIL(error, GNL_ERROR_UNSUPPORTED, "this model only turns speech into text; give it a recording");
    return model->writes_text ||
           FAIL(error, GNL_ERROR_UNSUPPORTED,
                "this model has no output layer, so it cannot write text; use it with `gunnel embed`");
}

bool setup_need_pictures(setup *self, const invocation *call, gnl_error *error) {
    bool look_again = false;
    // A folder lacks at most its processor's settings, for which the usual ones then stand in.
    if (!gnl_model_describe(self->model)->vision && !call->wants_pictures && !call->mmproj) {
        char *path = locate_seeing_model(call->model, NEED_WEIGHTS, true, error);
        if (!path)
            return false;
        look_again = strcmp(path, self->path) == 0;
        free(path);
    }
    return gnl_model_add_mmproj(self->model, look_again ? NULL : "", error);
}

static bool write_file(const char *path, const char *content) {
    FILE *file = platform_open(path, "wb");
    if (!file)
        return false;
    bool written = fputs(content, file) >= 0;
    return fclose(file) == 0 && written;
}

// One kernel has many variants, so the file's name ends in a hash of the source.
static void dump_shader(void *user, const char *name, const char *wgsl) {
    setup *self = user;
    text path = {0};
    text_printf(&path, "%s/", self->dump_folder);
    for (size_t i = 0; name[i] && i < 100; i++)
        text_append(&path, isalnum((unsigned char)name[i]) ? name + i : "_", 1);
    text_printf(&path, "-%08" PRIx32 ".wgsl", (uint32_t)span_hash(span_of(wgsl)));
    if (!self->dump_failed && (path.failed || !write_file(path.data, wgsl))) {
        notice("warning: cannot write %s: %s; no more shaders are dumped", text_string(&path), strerror(errno));
        self->dump_failed = true;
    }
    text_free(&path);
}

static bool show_load(void *bar, uint64_t done_bytes, uint64_t total_bytes) {
    progress_draw(bar, "loading", done_bytes, total_bytes, true);
    return true;
}

gnl_device *setup_open_device(const invocation *call, gnl_device_desc desc, gnl_error *error) {
    desc.spec = call->device;
    desc.limits = call->limits;
    desc.log = notice_logger();
    gnl_device *device = gnl_device_open(&desc, error);
    if (!device || !call->tuning || gnl_device_set_tuning(device, call->tuning, error))
        return device;
    gnl_device_close(device);
    return NULL;
}

bool setup_begin_load(setup *self, const invocation *call, gnl_error *error) {
    self->dump_folder = call->dump_folder;
    if (self->dump_folder && platform_path_kind(self->dump_folder, NULL) != PATH_FOLDER &&
        !platform_make_folder(self->dump_folder))
        return FAIL(error, GNL_ERROR_IO, "cannot create the folder %s: %s", self->dump_folder, strerror(errno));
    const gnl_device_desc device = {
        .on_shader = self->dump_folder ? dump_shader : NULL,
        .on_shader_user = self,
    };
    self->device = setup_open_device(call, device, error);
    if (!self->device)
        return false;
    gnl_model_free(self->model);
    gnl_model_desc model = model_asked_for(self, call);
    model.progress = show_load;
    model.user = &self->loading;
    self->model = gnl_model_begin_load(self->device, &model, error);
    return self->model != NULL;
}

bool setup_finish_load(setup *self, uint32_t longest_prompt, gnl_error *error) {
    // On a CPU adapter, compiling what may not be needed would only take time from the rest.
    bool early = self->engine && gnl_device_describe(self->device)->id.type != GNL_DEVICE_CPU;
    bool loaded = (!early || gnl_engine_compile(self->engine, longest_prompt, error)) &&
                  gnl_model_finish_load(self->model, error);
    progress_erase(&self->loading);
    return loaded;
}

bool setup_load(setup *self, const invocation *call, gnl_error *error) {
    return setup_begin_load(self, call, error) && setup_finish_load(self, 0, error);
}

bool setup_open_engine(setup *self, uint32_t context, uint32_t speculate, gnl_error *error) {
    self->engine = gnl_engine_create(
        self->model,
        &(gnl_engine_desc){.context = context, .speculate = speculate, .chat_template = self->chat_template}, error);
    return self->engine != NULL;
}

bool setup_open_session(setup *self, uint32_t context, uint32_t batch, gnl_error *error) {
    const gnl_session_desc desc = {.context = context, .batch = batch};
    self->session = gnl_session_create(self->model, &desc, error);
    return self->session != NULL;
}

void setup_close(setup *self) {
    gnl_engine_free(self->engine);
    if (self->session)
        gnl_session_free(self->session);
    if (self->model)
        gnl_model_free(self->model);
    if (self->device)
        gnl_device_close(self->device);
    free(self->path);
    *self = (setup){0};
}
