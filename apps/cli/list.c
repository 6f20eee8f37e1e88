#include "base/numbers.h"
#include "commands.h"
#include "downloads.h"
#include "folders.h"
#include "output.h"

static bool add_row(json_t *rows, const char *name, uint64_t bytes, bool is_model, gnl_error *error) {
    json_t *row = json_pack("{ss sI sb}", "name", name, "bytes", (json_int_t)bytes, "model", is_model);
    // A name that is not UTF-8 is none of the Hub's.
    return !row || json_array_append_new(rows, row) == 0 || FAIL_MEMORY(error);
}

// What is left are unfinished downloads, picture encoders, and the files of other programs.
static bool add_rows(void *rows, const cached_repo *repo, gnl_error *error) {
    uint64_t left = repo->bytes;
    for (const cached_model *model = repo->models; model < repo->models + repo->model_count; model++) {
        left -= MIN(left, model->bytes);
        if (!add_row(rows, model->spec, model->bytes, true, error))
            return false;
    }
    text name = {0};
    text_printf(&name, "hf:%s", repo->job.repo);
    bool fine = left < MIB || add_row(rows, text_string(&name), left, false, error);
    text_free(&name);
    return fine;
}

static void print_rows(const json_t *rows) {
    size_t index = 0;
    const json_t *row = NULL;
    json_array_foreach(rows, index, row) {
        printf("%10s  ", size_in_words((uint64_t)json_integer_value(json_object_get(row, "bytes"))).text);
        output_text(span_of(json_string_value(json_object_get(row, "name"))));
        puts(json_is_true(json_object_get(row, "model")) ? "" : "  (other files)");
    }
    if (json_array_size(rows) == 0)
        notice("no models are downloaded; `gunnel pull hf:owner/repo` gets one");
}

bool command_list(invocation *call, gnl_error *error) {
    bool as_json = false;
    const option table[] = {{"--json", NULL, OPTION_FLAG, &as_json, .help = "print JSON, with sizes in bytes"}, {0}};
    if (!options_parse(call, table, error))
        return false;
    json_t *rows = json_array();
    bool listed = rows ? downloads_visit(add_rows, rows, error) : FAIL_MEMORY(error);
    if (listed && as_json)
        return output_json(rows, error);
    if (listed)
        print_rows(rows);
    json_decref(rows);
    return listed;
}
