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

static value import_json(jinja *j, json_t *source, const json_t *trusted) {
    if (!jinja_enter(j))
        return UNDEFINED;
    value made = NONE;
    if (json_is_string(source)) {
        span bytes = {json_string_value(source), json_string_length(source)};
        made = string_create(j, bytes, !is_trusted(trusted, source));
    } else if (json_is_array(source)) {
        made = EMPTY_LIST;
        for (size_t i = 0; i < json_array_size(source); i++)
            list_push(j, &made, import_json(j, json_array_get(source, i), trusted));
    } else if (json_is_object(source)) {
        made = EMPTY_DICT;
        for (void *at = json_object_iter(source); at; at = json_object_iter_next(source, at)) {
            value key = string_create(j, (span){json_object_iter_key(at), json_object_iter_key_len(at)}, true);
            dict_put(j, &made, key, import_json(j, json_object_iter_value(at), trusted));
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
    value variables = import_json(&j, desc->variables, desc->trusted);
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
