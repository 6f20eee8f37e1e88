#include "catalog.h"

#include "base/array.h"
#include "base/numbers.h"
#include "catalog_listing.h"
#include "downloads.h"
#include "folders.h"
#include "formats/file_names.h"
#include "locate.h"
#include "output.h"
#include "platform/platform.h"

#include <stdlib.h>

enum {
    MOST_MODELS = 256,
    FOLDER_DEPTH = 3, // as in publisher/repository/quantization/model.gguf
};

static void entry_free(catalog_entry *entry) {
    text_free(&entry->name);
    free(entry->path);
    json_decref(entry->listing);
}

void catalog_free(catalog *self) {
    for (size_t i = 0; i < self->count; i++)
        entry_free(&self->entries[i]);
    free(self->entries);
}

// False when the user named it.
static bool leave_out(catalog *self, size_t index, const gnl_error *fault, gnl_error *error) {
    catalog_entry *entry = &self->entries[index];
    if (self->count == 1)
        return FAIL(error, fault->status, "%s", fault->message);
    if (entry->named)
        return FAIL(error, fault->status, "%s: %s", entry->name.data, fault->message);
    notice("warning: leaving out %s: %s", entry->name.data, fault->message);
    entry_free(entry);
    memmove(entry, entry + 1, (--self->count - index) * sizeof *entry);
    return true;
}

// ---- Finding ----

// Clients see it, so it tells nothing of the folders around the model.
static void write_name(const char *model, text *name) {
    if (hub_is_spec(model)) {
        text_add(name, model + strlen(name_starts_with(model, "hf://") ? "hf://" : "hf:"));
        return;
    }
    size_t end = strlen(model), start = 0;
    while (end > 1 && strchr("/\\", model[end - 1]))
        end--;
    for (start = end; start > 0 && !strchr("/\\", model[start - 1]);)
        start--;
    text_append(name, model + start, end - start);
    shard_name shard;
    if (shard_name_parse(text_string(name), ".gguf", &shard))
        text_truncate(name, shard.stem_length);
    else if (name_ends_with(text_string(name), ".gguf"))
        text_truncate(name, name->length - strlen(".gguf"));
    if (strspn(text_string(name), ".") == name->length) {
        text_truncate(name, 0);
        text_add(name, "model");
    }
}

static bool has_name(const catalog *self, const char *name) {
    for (size_t i = 0; i < self->count; i++)
        if (name_matches(self->entries[i].name.data, name))
            return true;
    return false;
}

// Takes `path`. One that is there already is passed over.
static bool add(catalog *self, const char *model, char *path, bool named, gnl_error *error) {
    catalog_entry entry = {.path = path, .named = named};
    bool known = false;
    for (size_t i = 0; path && i < self->count; i++)
        known |= strcmp(self->entries[i].path, path) == 0;
    write_name(model, &entry.name);
    size_t stem = entry.name.length;
    for (unsigned number = 2; !entry.name.failed && has_name(self, entry.name.data); number++) {
        text_truncate(&entry.name, stem);
        text_printf(&entry.name, "-%u", number);
    }
    bool fine =
        known ||
        ((self->count < MOST_MODELS ||
          FAIL(error, GNL_ERROR_LIMIT, "there are over %d models; name fewer, or a smaller folder", MOST_MODELS)) &&
         ((path && !entry.name.failed && ARRAY_RESERVE(self->entries, self->capacity, self->count + 1)) ||
          FAIL_MEMORY(error)));
    if (fine && !known)
        self->entries[self->count++] = entry;
    else
        entry_free(&entry);
    return fine;
}

static bool add_path(catalog *self, const char *path, gnl_error *error) {
    text copy = {0};
    text_add(&copy, path);
    return add(self, path, copy.data, false, error);
}

static bool lists(const folder_listing *listing, const char *name) {
    for (size_t i = 0; i < listing->count; i++)
        if (name_matches(listing->names[i], name))
            return true;
    return false;
}

static bool is_safetensors_folder(const char *path) {
    folder_listing listing = {0};
    bool is_one = folder_list(path, &listing, NULL) && lists(&listing, "config.json") &&
                  (lists(&listing, "model.safetensors") || lists(&listing, "model.safetensors.index.json"));
    folder_listing_free(&listing);
    return is_one;
}

static bool add_folder(catalog *self, const char *folder, int depth, gnl_error *error) {
    if (is_safetensors_folder(folder))
        return add_path(self, folder, error);
    folder_listing listing = {0};
    bool fine = folder_list(folder, &listing, error);
    draft_rank models = NAMES_DRAFT;
    for (size_t i = 0; i < listing.count; i++)
        if (name_is_gguf_model(listing.names[i]))
            models = MIN(models, name_draft_rank(listing.names[i]));
    text path = {0};
    for (size_t i = 0; fine && i < listing.count; i++) {
        const char *name = listing.names[i];
        text_truncate(&path, 0);
        text_printf(&path, "%s/%s", folder, name);
        shard_name shard;
        if (name[0] == '.' || (shard_name_parse(name, ".gguf", &shard) && shard.number > 1))
            continue;
        if (platform_path_kind(text_string(&path), NULL) == PATH_FOLDER)
            fine = depth == FOLDER_DEPTH || add_folder(self, path.data, depth + 1, error);
        else if (name_is_gguf_model(name) && name_draft_rank(name) == models && (models < NAMES_DRAFT || !depth))
            fine = add_path(self, text_string(&path), error);
    }
    text_free(&path);
    folder_listing_free(&listing);
    return fine;
}

static bool is_directly_in(const char *folder, const char *path) {
    return strlen(path) <= strlen(folder) || !strchr(path + strlen(folder) + 1, '/');
}

// A folder that is one model goes by its own name. So does one with none, whose fault is then told as for any model.
static bool add_argument(catalog *self, const char *model, bool pictures, gnl_error *error) {
    size_t before = self->count;
    if (!hub_is_spec(model) && platform_path_kind(model, NULL) == PATH_FOLDER && !is_safetensors_folder(model)) {
        if (!add_folder(self, model, 0, error))
            return false;
        if (self->count > before + 1 || (self->count > before && !is_directly_in(model, self->entries[before].path)))
            return true;
        if (self->count > before)
            entry_free(&self->entries[--self->count]);
    }
    char *path = locate_seeing_model(model, NEED_WEIGHTS, pictures, error);
    return path && add(self, model, path, true, error);
}

static bool add_downloaded(void *self, const cached_repo *repo, gnl_error *error) {
    for (const cached_model *model = repo->models; model < repo->models + repo->model_count; model++) {
        char *path = hub_resolve(model->spec, &(hub_options){.cached_only = true}, NULL);
        if (!path)
            notice("warning: leaving out %s, of which files are missing; `gunnel pull` gets them", model->spec);
        else if (!add(self, model->spec, path, false, error))
            return false;
    }
    return true;
}

static bool inspect(catalog_entry *entry, const invocation *call, gnl_error *error) {
    const gnl_model_desc desc = {.path = entry->path,
                                 .quant = call->quant,
                                 .kv_cache = call->kv_cache,
                                 .mmproj = call->mmproj,
                                 .lora = call->lora};
    entry->listing = catalog_listing(text_string(&entry->name), &desc, &entry->demand, error);
    return entry->listing != NULL;
}

bool catalog_gather(catalog *self, invocation *call, const char *alias, gnl_error *error) {
    bool fine = call->models->count || downloads_visit(add_downloaded, self, error);
    for (size_t i = 0; fine && i < call->models->count; i++)
        fine = add_argument(self, call->models->items[i], !call->mmproj, error);
    if (fine && !self->count)
        return MISUSE(call, error,
                      "no model is downloaded, so serve needs a MODEL: a GGUF file, a folder or hf:owner/repo");
    if (fine && self->count > 1 && call->mmproj && *call->mmproj)
        return MISUSE(call, error, "--mmproj FILE is for one model; with several, put each mmproj beside its model");
    if (fine && alias && self->count == 1) {
        text_truncate(&self->entries->name, 0);
        text_add(&self->entries->name, alias);
    }
    for (size_t i = 0; fine && i < self->count;) {
        gnl_error fault = {0};
        if (inspect(&self->entries[i], call, &fault))
            i++;
        else
            fine = leave_out(self, i, &fault, error);
    }
    return fine;
}

// ---- Sharing ----

// Each request for such a model would unload all others, and then fail.
static bool leave_out_too_large(catalog *self, const char *device, uint64_t memory_bytes, gnl_error *error) {
    for (size_t i = 0; i < self->count;) {
        uint64_t bytes = self->entries[i].demand.weight_bytes;
        gnl_error fault;
        error_set(&fault, GNL_ERROR_MEMORY,
                  "the model's weights need %s, and %s has %s; use a smaller model, or quantize it while loading",
                  size_in_words(bytes).text, device, size_in_words(memory_bytes).text);
        if (bytes <= memory_bytes)
            i++;
        else if (!leave_out(self, i, &fault, error))
            return false;
    }
    return true;
}

bool catalog_share(catalog *self, const char *device, memory_pool pool, asked_sizes asked, gnl_error *error) {
    if (!leave_out_too_large(self, device, pool.most_bytes, error))
        return false;
    model_demand demands[MOST_MODELS];
    allotment shares[MOST_MODELS];
    for (size_t i = 0; i < self->count; i++)
        demands[i] = self->entries[i].demand;
    allot(pool, asked, demands, self->count, shares);
    notice("%s has %s for models, which load as they are asked for:", device, size_in_words(pool.bytes).text);
    for (size_t i = 0; i < self->count; i++) {
        catalog_entry *entry = &self->entries[i];
        entry->share = shares[i];
        json_t *meta = json_object_get(entry->listing, "meta");
        if (shares[i].context)
            json_object_set_new(meta, "n_ctx", json_integer(shares[i].context));
        json_object_set_new(meta, "device", json_string(device));
        json_object_set_new(meta, "software", json_boolean(pool.type == GNL_DEVICE_CPU));
        notice("%10s  %s, with a context of %u tokens", size_in_words(shares[i].bytes).text, entry->name.data,
               (unsigned)json_integer_value(json_object_get(meta, "n_ctx")));
    }
    return true;
}
