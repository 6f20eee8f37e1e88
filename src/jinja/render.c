#include "jinja/jinja.h"

#include "jinja/evaluator.h"
#include "jinja/strings.h"

#include <stdlib.h>

static bool is_trusted(const json_t *trusted, const json_t *string) {
    for (size_t i = 0; i < json_array_size(trusted); i++)
        if (json_array_get(trusted, i) == string)
            return true;
    return false;
}

typedef struct importer {
    const json_t *trusted;
    value recent[64]; // short strings, by their hash
} importer;

// Every message has the same few keys and roles. Shared, they stay in the processor's cache through a long history.
static value import_string(jinja *j, importer *in, span bytes, bool untrusted) {
    if (!bytes.length || bytes.length > 20)
        return string_create(j, bytes, untrusted);
    value *known = &in->recent[span_hash(bytes) % COUNT_OF(in->recent)];
    if (!known->length || !span_equal(string_span(*known), bytes) || *string_flags(*known) != untrusted)
        *known = string_create(j, bytes, untrusted);
    return *known;
}

static value import_json(jinja *j, json_t *source, importer *in) {
    if (!jinja_enter(j))
        return UNDEFINED;
    value made = NONE;
    if (json_is_string(source)) {
        span bytes = {json_string_value(source), json_string_length(source)};
        made = import_string(j, in, bytes, !is_trusted(in->trusted, source));
    } else if (json_is_array(source)) {
        made = EMPTY_LIST;
        for (size_t i = 0; i < json_array_size(source); i++)
            list_push(j, &made, import_json(j, json_array_get(source, i), in));
    } else if (json_is_object(source)) {
        made = dict_with_room(j, json_object_size(source));
        for (void *at = json_object_iter(source); at; at = json_object_iter_next(source, at)) {
            value key = import_string(j, in, (span){json_object_iter_key(at), json_object_iter_key_len(at)}, true);
            dict_put(j, &made, key, import_json(j, json_object_iter_value(at), in));
        }
    } else if (json_is_number(source)) {
        made = json_is_real(source) ? value_float(json_real_value(source)) : value_int(json_integer_value(source));
    } else if (json_is_boolean(source)) {
        made = value_bool(json_is_true(source));
    }
    jinja_leave(j);
    return value_flagged(made, true);
}

bool jinja_render(const jinja_desc *desc, flagged_text *output, gnl_error *error) {
    *output = (flagged_text){0};
    jinja j = {.error = error, .now = desc->now, .output = output, .cancelled = desc->cancelled};
    j.steps = desc->steps ? *desc->steps : 0;
    j.max_steps = desc->max_steps ? desc->max_steps : JINJA_MAX_STEPS;
    const node *statements = jinja_parse(&j, desc->source);
    j.line = 0;
    value variables = import_json(&j, desc->variables, &(importer){.trusted = desc->trusted});
    scope outermost;
    scope_open(&j, &outermost, NULL);
    for (uint32_t i = 0; variables.kind == VALUE_DICT && i < dict_count(variables) && !j.failed; i++)
        scope_bind(&j, variables.dict->entries[i].key, variables.dict->entries[i].item);
    jinja_execute(&j, statements);
    flagged_add(&j, output, span_of(""), false); // so that an empty output has its NUL too

    j.collections++;
    jinja_sweep(&j, NULL);
    free(j.bindings);
    if (desc->steps)
        *desc->steps = j.steps;
    if (j.failed)
        flagged_text_free(output);
    return !j.failed;
}
