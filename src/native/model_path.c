#include "native/model_path.h"

#include "formats/file_names.h"
#include "platform/platform.h"

enum { MAX_LINKS = 16, LISTED_BYTES = 600 };

static const char weights_file[] = "model.safetensors", adapter_file[] = "adapter_model.safetensors";

// With the final separator.
static size_t folder_length(const char *path) {
    size_t length = (size_t)(name_without_folder(path) - path);
#ifdef _WIN32
    for (size_t i = length; path[i]; i++)
        if (path[i] == '\\' || path[i] == ':')
            length = i + 1;
#endif
    return length;
}

static void list_folder(const model_path *model, void (*visit)(void *user, const char *name), void *user) {
    platform_list(model->folder.length ? model->folder.data : ".", visit, user);
}

typedef struct name_search {
    const char *name;
    text *path;
    bool found;
} name_search;

static void match_name(void *user, const char *name) {
    name_search *search = user;
    if (search->found || !name_matches(name, search->name))
        return;
    text_truncate(search->path, search->path->length - strlen(name));
    text_add(search->path, name);
    search->found = true;
}

bool model_path_find(const model_path *model, const char *name, text *path) {
    // A safetensors file that the user named is the one to load, and a shard of one means the index.
    if (model->weights.length && strcmp(name, model->adapter ? adapter_file : weights_file) == 0) {
        shard_name shard;
        if (shard_name_parse(model->weights.data, ".safetensors", &shard) && shard.count > 1)
            return false;
        name = model->weights.data;
    }
    text_truncate(path, 0);
    text_printf(path, "%s%s", text_string(&model->folder), name);
    if (path->failed)
        return false;
    if (platform_path_kind(path->data, NULL) != PATH_MISSING)
        return true;
    name_search search = {.name = name, .path = path};
    list_folder(model, match_name, &search);
    return search.found;
}

static bool has_file(const model_path *model, const char *name) {
    text path = {0};
    bool found = model_path_find(model, name, &path);
    text_free(&path);
    return found;
}

typedef struct gguf_search {
    text *first;
    text others; // for the message
    draft_rank rank;
} gguf_search;

static void collect_gguf(void *user, const char *name) {
    gguf_search *search = user;
    if (!name_is_gguf_model(name) || name_draft_rank(name) > search->rank)
        return;
    if (name_draft_rank(name) < search->rank) {
        search->rank = name_draft_rank(name);
        text_truncate(search->first, 0);
        text_truncate(&search->others, 0);
    }
    if (!search->first->length)
        text_add(search->first, name);
    else if (!name_is_same_model(name, search->first->data) && search->others.length < LISTED_BYTES)
        text_printf(&search->others, ", %s", name);
}

// Folders of GGUF files often carry a config.json too, so it is the weights that decide.
static bool choose_in_folder(model_path *model, bool weights, gnl_error *error) {
    if (has_file(model, "config.json") &&
        (has_file(model, weights_file) || has_file(model, "model.safetensors.index.json")))
        return true;
    if (model->adapter && has_file(model, "adapter_config.json"))
        return true;
    gguf_search search = {.first = &model->gguf, .rank = NAMES_DRAFT};
    list_folder(model, collect_gguf, &search);
    bool ok = true;
    if (search.others.length && !weights && has_file(model, "tokenizer.json"))
        text_truncate(&model->gguf, 0);
    else if (search.others.length)
        ok = FAIL(error, GNL_ERROR_ARGUMENT, "%s holds several GGUF models; name one of them: %s%s",
                  text_string(&model->folder), model->gguf.data, search.others.data);
    text_free(&search.others);
    return ok;
}

static bool is_folder_member(const char *name) {
    return name_matches(name, "config.json") || name_matches(name, "adapter_config.json") ||
           name_matches(name, "adapter_model.bin") || name_matches(name, "tokenizer.json") ||
           name_matches(name, "model.safetensors.index.json") || name_starts_with(name, "pytorch_model");
}

bool model_path_resolve(model_path *model, const char *path, bool weights, gnl_error *error) {
    path_kind kind = platform_path_kind(path, NULL);
    if (kind == PATH_MISSING) {
        if (platform_read_link(path, &model->gguf))
            return FAIL(error, GNL_ERROR_IO, "%s: is a link to %s, which is missing; download the model again", path,
                        model->gguf.data);
        return FAIL(error, GNL_ERROR_IO, "%s: no such file or folder, or no permission to see it; check the path",
                    path);
    }
    const char *name = path + folder_length(path);
    if (kind == PATH_FOLDER) {
        text_printf(&model->folder, *name ? "%s/" : "%s", path);
        if (!choose_in_folder(model, weights, error))
            return false;
    } else {
        text_append(&model->folder, path, folder_length(path));
        if (name_ends_with(name, ".safetensors"))
            text_add(&model->weights, name);
        else if (!is_folder_member(name) || name_ends_with(name, ".gguf"))
            text_add(&model->gguf, name);
    }
    return !(model->folder.failed || model->gguf.failed || model->weights.failed) || FAIL_MEMORY(error);
}

bool model_path_follow_link(model_path *model) {
    text path = {0};
    text target = {0};
    text_printf(&path, "%s%s", text_string(&model->folder), text_string(&model->gguf));
    bool found = false;
    for (int links = 0; links < MAX_LINKS && !found && platform_read_link(text_string(&path), &target); links++) {
        text_truncate(&path, target.data[0] == '/' ? 0 : folder_length(path.data));
        text_add(&path, target.data);
        text_truncate(&target, 0);
        shard_name shard;
        found = !path.failed && shard_name_parse(path.data, ".gguf", &shard);
    }
    if (found) {
        model_path_free(model);
        found = model_path_resolve(model, path.data, true, NULL);
    }
    text_free(&path);
    text_free(&target);
    return found;
}

void model_path_free(model_path *model) {
    text_free(&model->folder);
    text_free(&model->gguf);
    text_free(&model->weights);
}
