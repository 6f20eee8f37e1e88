#include "native/mmproj.h"

#include "formats/file_names.h"
#include "formats/mmproj.h"
#include "models/model.h"
#include "native/model_path.h"
#include "native/vision_load.h"
#include "platform/platform.h"

typedef struct listing {
    const char *prefix;
    json_t *names;
} listing;

static void add_name(void *user, const char *name) {
    const listing *list = user;
    text path = {0};
    text_printf(&path, "%s%s", list->prefix, name);
    if (name_ends_with(name, ".gguf") && !path.failed)
        json_array_append_new(list->names, json_string_nocheck(path.data));
    text_free(&path);
}

// Lists the model's folder and the one above it. Leaves `found` empty when neither has an mmproj.
static void search(model_path *model, text *found) {
#ifdef _WIN32
    for (size_t i = 0; i < model->folder.length; i++)
        model->folder.data[i] = model->folder.data[i] == '\\' ? '/' : model->folder.data[i];
#endif
    const char *folder = text_string(&model->folder);
    size_t above = model->folder.length ? model->folder.length - 1 : 0;
    while (above && folder[above - 1] != '/')
        above--;
    text parent = {0}, entry = {0};
    text_append(&parent, folder, above);
    text_printf(&entry, "%s%s", folder, model->gguf.data);
    json_t *names = json_array();
    platform_list(*folder ? folder : ".", add_name, &(listing){folder, names});
    if (*folder)
        platform_list(above ? text_string(&parent) : ".", add_name, &(listing){text_string(&parent), names});
    const char *chosen = mmproj_choose(text_string(&entry), names);
    if (chosen)
        text_add(found, chosen);
    json_decref(names);
    text_free(&parent);
    text_free(&entry);
}

bool model_load_mmproj(gnl_model *model, const gnl_model_desc *desc, gnl_error *error) {
    if (model->info.vision)
        return true;
    if (desc->mmproj)
        return !*desc->mmproj || model_load_vision(model, desc->mmproj, error);
    model_path path = {0};
    text found = {0};
    if (model_path_resolve(&path, desc->path, true, NULL) && path.gguf.length)
        search(&path, &found);
    if (found.length)
        model_load_vision(model, found.data, NULL);
    text_free(&found);
    model_path_free(&path);
    return true;
}
