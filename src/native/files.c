#include "native/files.h"

#include "base/numbers.h"
#include "native/model_path.h"
#include "platform/platform.h"

#include <errno.h>
#include <stdlib.h>

struct model_files {
    model_path model, adapter;
    checkpoint *source;
    file_reader reader;
};

static void close_file(file_reader *reader) {
    if (reader->file)
        fclose(reader->file);
    reader->file = NULL;
}

// Leaves `reader->file` NULL when there is no such file.
static bool open_file(file_reader *reader, const checkpoint_read *read, gnl_error *error) {
    const model_path *model = read->of_adapter ? &reader->files->adapter : &reader->files->model;
    const char *name = read->file;
    if (reader->file && reader->model == model && strcmp(reader->name.data, name) == 0)
        return true;
    reader->model = model;
    close_file(reader);
    text_truncate(&reader->name, 0);
    text_add(&reader->name, name);
    bool found = model_path_find(reader->model, name, &reader->path);
    if (reader->name.failed || reader->path.failed)
        return FAIL_MEMORY(error);
    if (!found)
        return true;
    path_kind kind = platform_path_kind(reader->path.data, &reader->file_bytes);
    if (kind == PATH_MISSING)
        return FAIL(error, GNL_ERROR_IO, "%s: is a link to a missing file; download it again", reader->path.data);
    if (kind != PATH_FILE)
        return FAIL(error, GNL_ERROR_IO, "%s: is not a regular file; save the model to a file first",
                    reader->path.data);
    reader->file = platform_open(reader->path.data, "rb");
    return reader->file || FAIL(error, GNL_ERROR_IO, "%s: cannot be opened (%s); check its permissions",
                                reader->path.data, strerror(errno));
}

bool file_reader_read(file_reader *reader, const checkpoint_read *read, void *into, gnl_error *error) {
    if (!open_file(reader, read, error))
        return false;
    if (!reader->file)
        return FAIL(error, GNL_ERROR_IO, "%s%s: was removed while the model was loading",
                    text_string(&reader->model->folder), read->file);
    if (platform_seek(reader->file, read->offset) && fread(into, 1, read->bytes, reader->file) == read->bytes)
        return true;
    if (feof(reader->file))
        return FAIL(error, GNL_ERROR_FORMAT, "%s: is cut short; download it again", reader->path.data);
    return FAIL(error, GNL_ERROR_IO, "%s: cannot be read (%s); check the disk", reader->path.data, strerror(errno));
}

void file_reader_close(file_reader *reader) {
    close_file(reader);
    text_free(&reader->name);
    text_free(&reader->path);
}

file_reader model_files_reader(const model_files *files) {
    return (file_reader){.files = files};
}

static bool serve(model_files *files, checkpoint *source, checkpoint_read read, gnl_error *error) {
    read.of_adapter = source != files->source;
    if (!open_file(&files->reader, &read, error))
        return false;
    checkpoint_reply reply = {.missing = !files->reader.file, .file_bytes = files->reader.file_bytes};
    uint64_t available =
        files->reader.file && files->reader.file_bytes > read.offset ? files->reader.file_bytes - read.offset : 0;
    read.bytes = (size_t)MIN(read.bytes, available);
    char *bytes = malloc(read.bytes + 1);
    reply.data = (span){bytes, read.bytes};
    bool ok = bytes ? reply.missing || file_reader_read(&files->reader, &read, bytes, error) : FAIL_MEMORY(error);
    if (ok && !checkpoint_supply(source, &reply, error))
        ok = error && FAIL(error, error->status, "%s%s", text_string(&files->reader.model->folder), error->message);
    free(bytes);
    return ok;
}

static bool read_headers(model_files *files, bool weights, gnl_error *error) {
    close_file(&files->reader);
    checkpoint_free(files->source);
    files->source = checkpoint_begin(files->model.gguf.length ? files->model.gguf.data : NULL, weights, error);
    bool ok = files->source;
    checkpoint_read read;
    while (ok && checkpoint_wants(files->source, &read))
        ok = serve(files, files->source, read, error);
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
    files->reader = model_files_reader(files);
    if (model_path_resolve(&files->model, path, weights, error)) {
        do {
            if (read_headers(files, weights, error))
                return files;
        } while (files->model.gguf.length && model_path_follow_link(&files->model));
    }
    model_files_close(files);
    return NULL;
}

bool model_files_add_adapter(model_files *files, const char *path, gnl_error *error) {
    if (!path)
        return true;
    files->adapter.adapter = true;
    if (!*path)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the adapter's path is empty; give a PEFT folder or a GGUF file");
    if (!model_path_resolve(&files->adapter, path, true, error))
        return false;
    checkpoint *adapter = checkpoint_begin_adapter(files->adapter.gguf.length ? files->adapter.gguf.data : NULL, error);
    checkpoint_set_adapter(files->source, adapter);
    bool ok = adapter;
    for (checkpoint_read read; ok && checkpoint_wants(adapter, &read);)
        ok = serve(files, adapter, read, error);
    return ok;
}

const checkpoint *model_files_checkpoint(const model_files *files) {
    return files->source;
}

void model_files_close(model_files *files) {
    if (!files)
        return;
    file_reader_close(&files->reader);
    checkpoint_free(files->source);
    model_path_free(&files->model);
    model_path_free(&files->adapter);
    free(files);
}
