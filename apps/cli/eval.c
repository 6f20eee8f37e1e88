#include "base/array.h"
#include "commands.h"
#include "perplexity.h"
#include "platform/platform.h"

#include <errno.h>
#include <stdlib.h>

// Takes "1,2,3", and also what tokenize prints: "[1, 2, 3]".
static bool parse_tokens(invocation *call, const char *list, gnl_tokens *tokens, gnl_error *error) {
    size_t capacity = 0;
    bool bracketed = *list == '[';
    const char *cursor = bracketed ? list + 1 : list;
    for (;; cursor++) {
        cursor += strspn(cursor, " ");
        const char *item = cursor;
        uint64_t id = 0;
        if (!scan_unsigned(&cursor, &id) || id > INT32_MAX)
            return MISUSE(call, error, "--tokens takes ids such as 1,2,3; item %zu is '%.12s'", tokens->count + 1,
                          item);
        if (!ARRAY_RESERVE(tokens->ids, capacity, tokens->count + 1))
            return FAIL_MEMORY(error);
        tokens->ids[tokens->count++] = (int32_t)id;
        if (*cursor != ',')
            break;
    }
    return strcmp(cursor, bracketed ? "]" : "") == 0 ||
           MISUSE(call, error, "--tokens takes ids such as 1,2,3; item %zu is followed by '%.12s'", tokens->count,
                  cursor);
}

// A NumPy array file of f32 [rows, columns]. It is opened with the first row, so an early failure spares an old file.
typedef struct logits_file {
    const char *path;
    size_t rows, columns;
    FILE *file;
    int fault; // errno
} logits_file;

static bool write_header(const logits_file *out) {
    enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 - PREFIX_BYTES };
    const uint8_t prefix[PREFIX_BYTES] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES, 0};
    char header[HEADER_BYTES];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }", out->rows,
             out->columns);
    return fwrite(prefix, sizeof prefix, 1, out->file) == 1 &&
           fprintf(out->file, "%-*s\n", HEADER_BYTES - 1, header) == HEADER_BYTES;
}

static bool write_rows(void *user, size_t first, size_t rows, const float *logits) {
    logits_file *out = user;
    if (first == 0)
        out->file = platform_open(out->path, "wb");
    if (out->file && (first > 0 || write_header(out)) &&
        fwrite(logits, out->columns * sizeof *logits, rows, out->file) == rows)
        return true;
    out->fault = errno;
    return false;
}

static bool save_logits(const setup *loaded, gnl_tokens tokens, const char *path, gnl_error *error) {
    logits_file out = {.path = path, .rows = tokens.count, .columns = gnl_model_describe(loaded->model)->vocabulary};
    bool done = gnl_session_logits(loaded->session, tokens.ids, tokens.count, write_rows, &out, error);
    if (out.file && fclose(out.file) != 0)
        out.fault = errno;
    return out.fault ? FAIL(error, GNL_ERROR_IO, "cannot write %s: %s", path, strerror(out.fault)) : done;
}

bool command_eval(invocation *call, gnl_error *error) {
    const char *text_path = NULL, *list = NULL, *logits_path = NULL;
    uint32_t batch = 0;
    const option table[] = {
        {"--file", "FILE", OPTION_STRING, (void *)&text_path,
         "print the perplexity of this text, in chunks of -c tokens (default: 512)", .letter = 'f'},
        {"--tokens", "IDS", OPTION_STRING, (void *)&list, .help = "run these token ids, such as 1,2,3"},
        {"--logits", "OUT.npy", OPTION_STRING, (void *)&logits_path,
         .help = "write their logits, as f32 [tokens, vocabulary]"},
        {"--batch", "N", OPTION_COUNT, &batch, "tokens per step; 1 takes the decode path", .least = 1},
        {0},
    };
    if (!options_parse(call, table, error))
        return false;
    if (text_path ? list || logits_path : !list || !logits_path)
        return MISUSE(call, error, "eval takes either -f FILE, or both --tokens IDS and --logits OUT.npy");

    setup loaded = {0};
    gnl_tokens tokens = {0};
    bool done = text_path ? perplexity_measure(&loaded, call, text_path, batch, error)
                          : parse_tokens(call, list, &tokens, error) && setup_find(&loaded, call, error) &&
                                setup_load(&loaded, call, error) &&
                                setup_open_session(&loaded, call->context ? call->context : (uint32_t)tokens.count,
                                                   batch, error) &&
                                save_logits(&loaded, tokens, logits_path, error);
    setup_close(&loaded);
    free(tokens.ids);
    return done;
}
