#include "formats/config.h"

#include "base/numbers.h"
#include "formats/file_names.h"

#include <jansson.h>
#include <math.h>

enum { MAX_KEY_BYTES = 512, MAX_DEPTH = 32, MAX_INTEGER_DIGITS = 18 };

static const struct {
    const char *spelling;
    double value;
} special_floats[] = {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};

// The length of the string, bare word or single other character at the start of `json`.
static size_t token_length(span json) {
    size_t length = 1;
    if (json.data[0] == '"') {
        while (length < json.length && json.data[length] != '"')
            length += json.data[length] == '\\' ? 2 : 1;
        return MIN(length + 1, json.length);
    }
    static const char separators[] = " \t\r\n,:[]{}\"";
    if (!strchr(separators, json.data[0]))
        while (length < json.length && !strchr(separators, json.data[length]))
            length++;
    return length;
}

static bool is_huge_integer(span word) {
    for (size_t i = word.data[0] == '-'; i < word.length; i++)
        if (word.data[i] < '0' || word.data[i] > '9')
            return false;
    return word.length > MAX_INTEGER_DIGITS;
}

// Python writes NaN, Infinity and integers of any size. The first two become {"__float__": "NaN"}, which is how
// newer versions of transformers save them, and huge integers become reals.
static void make_standard(span json, text *standard) {
    while (json.length) {
        span token = {json.data, token_length(json)};
        bool special = false;
        for (size_t i = 0; i < COUNT_OF(special_floats); i++)
            special = special || span_is(token, special_floats[i].spelling);
        if (special)
            text_printf(standard, "{\"__float__\":\"%.*s\"}", (int)token.length, token.data);
        else
            text_append(standard, token.data, token.length);
        if (is_huge_integer(token))
            text_add(standard, ".0");
        json = (span){json.data + token.length, json.length - token.length};
    }
}

static bool read_special_float(const json_t *json, double *value) {
    const char *spelling = json_string_value(json_object_get(json, "__float__"));
    for (size_t i = 0; spelling && i < COUNT_OF(special_floats); i++) {
        if (strcmp(spelling, special_floats[i].spelling) == 0) {
            *value = special_floats[i].value;
            return true;
        }
    }
    return false;
}

static bool within_depth(int depth, gnl_error *error) {
    return depth <= MAX_DEPTH || FAIL(error, GNL_ERROR_LIMIT, "nests deeper than the limit of %d levels", MAX_DEPTH);
}

// Inside an array, a null or an object becomes an empty array.
static bool convert(arena *memory, const json_t *json, int depth, meta_value *value, gnl_error *error) {
    *value = (meta_value){.integer = json_integer_value(json), .real = json_number_value(json)};
    if (json_is_integer(json)) {
        value->kind = META_INTEGER;
    } else if (json_is_real(json) || read_special_float(json, &value->real)) {
        value->kind = META_REAL;
    } else if (json_is_boolean(json)) {
        *value = (meta_value){.kind = META_BOOL, .integer = json_is_true(json)};
    } else if (json_is_string(json)) {
        size_t length = json_string_length(json);
        value->kind = META_STRING;
        value->string = (span){arena_string(memory, json_string_value(json), length), length};
        return value->string.data || FAIL_MEMORY(error);
    } else {
        size_t count = json_array_size(json);
        meta_value *items = arena_alloc(memory, count, sizeof *items);
        if (!items)
            return FAIL_MEMORY(error);
        *value = (meta_value){.kind = META_ARRAY, .count = count, .items = items, .item_storage = STORED_AS_VALUES};
        for (size_t i = 0; i < count; i++)
            if (!within_depth(depth, error) || !convert(memory, json_array_get(json, i), depth + 1, &items[i], error))
                return false;
    }
    return true;
}

// `key` holds the path of `object`, with its final dot.
static bool add_object(checkpoint *source, json_t *object, text *key, int depth, gnl_error *error) {
    size_t prefix_length = key->length;
    const char *name = NULL;
    json_t *json = NULL;
    json_object_foreach(object, name, json) {
        meta_value value;
        bool nested = json_is_object(json) && !read_special_float(json, &value.real);
        text_truncate(key, prefix_length);
        text_printf(key, nested ? "%s." : "%s", name);
        if (key->failed)
            return FAIL_MEMORY(error);
        if (key->length > MAX_KEY_BYTES)
            return FAIL(error, GNL_ERROR_LIMIT, "has a key longer than the limit of %d bytes", MAX_KEY_BYTES);
        if (nested) {
            if (!within_depth(depth, error) || !add_object(source, json, key, depth + 1, error))
                return false;
        } else if (json_is_null(json) && strcmp(name, "sliding_window") == 0) {
            // This null means no window, where silence would mean the architecture's usual one.
            if (!reader_add_meta(source, (span){key->data, key->length}, &(meta_value){.kind = META_INTEGER}, error))
                return false;
        } else if (!json_is_null(json)) {
            if (!convert(&source->memory, json, depth, &value, error) ||
                !reader_add_meta(source, (span){key->data, key->length}, &value, error))
                return false;
        }
    }
    return true;
}

bool config_add(checkpoint *source, span json, const char *prefix, gnl_error *error) {
    text standard = {0};
    make_standard(json, &standard);
    json_error_t fault;
    json_t *root = json_loadb(text_string(&standard), standard.length, JSON_ALLOW_NUL, &fault);
    text key = {0};
    text_add(&key, prefix);
    bool ok = false;
    if (standard.failed)
        ok = FAIL_MEMORY(error);
    else if (!root)
        ok = FAIL(error, GNL_ERROR_FORMAT, "is not valid JSON (line %d: %s); correct it or download it again",
                  fault.line, fault.text);
    else if (!json_is_object(root))
        ok = FAIL(error, GNL_ERROR_FORMAT, "is not a JSON object" DOWNLOAD_AGAIN);
    else
        ok = add_object(source, root, &key, 1, error);
    text_free(&key);
    text_free(&standard);
    json_decref(root);
    return ok;
}

bool config_add_modules(checkpoint *source, span json, gnl_error *error) {
    json_t *list = json_loadb(json.data, json.length, 0, NULL);
    bool ok = true;
    for (size_t i = 0; ok && i < MAX(json_array_size(list), 1); i++) {
        const json_t *type = json_object_get(json_array_get(list, i), "type");
        char key[32];
        snprintf(key, sizeof key, "modules.%zu", i);
        meta_value value;
        ok = (json_is_string(type) || FAIL(error, GNL_ERROR_FORMAT, "is not a JSON list of modules" DOWNLOAD_AGAIN)) &&
             convert(&source->memory, type, 1, &value, error) && reader_add_meta(source, span_of(key), &value, error);
        if (ok && name_ends_with(value.string.data, ".Dense")) {
            ok = i < CHECKPOINT_MAX_MODULES ||
                 FAIL(error, GNL_ERROR_LIMIT, "has a dense layer past the limit of %d modules", CHECKPOINT_MAX_MODULES);
            source->folder.dense_modules |= 1U << i % CHECKPOINT_MAX_MODULES;
        }
    }
    json_decref(list);
    return ok;
}
