#include "native/files.h"

#include "base/numbers.h"
#include "native/model_path.h"
#include "native/platform.h"

#include <errno.h>
#include <stdlib.h>

struct model_files {
    model_path model;
    checkpoint *source;
    // One file is open at a time, so that a model of many shards needs no more descriptors than any other.
    FILE *file;
    text name, path;
    uint64_t file_bytes;
};

static void close_file(model_files *files) {
    if (files->file)
        fclose(files->file);
    files->file = NULL;
}

// Leaves `files->file` NULL when there is no such file.
static bool open_file(model_files *files, const char *name, gnl_error *error) {
    if (files->file && strcmp(files->name.data, name) == 0)
        return true;
    close_file(files);
    text_truncate(&files->name, 0);
    text_add(&files->name, name);
    bool found = model_path_find(&files->model, name, &files->path);
    if (files->name.failed || files->path.failed)
        return FAIL_MEMORY(error);
    if (!found)
        return true;
    path_kind kind = platform_path_kind(files->path.data, &files->file_bytes);
    if (kind == PATH_MISSING)
        return FAIL(error, GNL_ERROR_IO, "%s: is a link to a missing file; download it again", files->path.data);
    if (kind != PATH_FILE)
        return FAIL(error, GNL_ERROR_IO, "%s: is not a regular file; save the model to a file first", files->path.data);
    files->file = platform_open(files->path.data, "rb");
    return files->file || FAIL(error, GNL_ERROR_IO, "%s: cannot be opened (%s); check its permissions",
                               files->path.data, strerror(errno));
}

bool model_files_read(model_files *files, const checkpoint_read *read, void *into, gnl_error *error) {
    if (!open_file(files, read->file, error))
        return false;
    if (!files->file)
        return FAIL(error, GNL_ERROR_IO, "%s%s: was removed while the model was loading",
                    text_string(&files->model.folder), read->file);
    if (platform_seek(files->file, read->offset) && fread(into, 1, read->bytes, files->file) == read->bytes)
        return true;
    if (feof(files->file))
        return FAIL(error, GNL_ERROR_FORMAT, "%s: is cut short; download it again", files->path.data);
    return FAIL(error, GNL_ERROR_IO, "%s: cannot be read (%s); check the disk", files->path.data, strerror(errno));
}

static bool serve(model_files *files, checkpoint_read read, gnl_error *error) {
    if (!open_file(files, read.file, error))
        return false;
    checkpoint_reply reply = {.missing = !files->file, .file_bytes = files->file_bytes};
    uint64_t available = files->file && files->file_bytes > read.offset ? files->file_bytes - read.offset : 0;
    read.bytes = (size_t)MIN(read.bytes, available);
    char *bytes = malloc(read.bytes + 1);
    reply.data = (span){bytes, read.bytes};
    bool ok = bytes ? reply.missing || model_files_read(files, &read, bytes, error) : FAIL_MEMORY(error);
    if (ok && !checkpoint_supply(files->source, &reply, error))
        ok = error && FAIL(error, error->status, "%s%s", text_string(&files->model.folder), error->message);
    free(bytes);
    return ok;
}

static bool read_headers(model_files *files, bool weights, gnl_error *error) {
    close_file(files);
    checkpoint_free(files->source);
    files->source = checkpoint_begin(files->model.gguf.length ? files->model.gguf.data : NULL, weights, error);
    bool ok = files->source;
    checkpoint_read read;
    while (ok && checkpoint_wants(files->source, &read))
        ok = serve(files, read, error);
    return ok;
}

model_files *model_files_open(const char *path, bool weights, gnl_error *error) {
    if (!path || !*path) {
        error_set(error, GNL_ERROR_ARGUMENT, "no model was named; give a GGUF file or a Hugging Face folder");
        return NULL;
    }
    model_files *files = calloc(1, sizeof *files);
    if (!files) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    if (model_path_resolve(&files->model, path, weights, error)) {
        do {
            if (read_headers(files, weights, error))
                return files;
        } while (files->model.gguf.length && model_path_follow_link(&files->model));
    }
    model_files_close(files);
    return NULL;
}

const checkpoint *model_files_checkpoint(const model_files *files) {
    return files->source;
}

void model_files_close(model_files *files) {
    if (!files)
        return;
    close_file(files);
    checkpoint_free(files->source);
    model_path_free(&files->model);
    text_free(&files->name);
    text_free(&files->path);
    free(files);
}
