// Calling builtins, and the global functions.
#include "jinja/builtins.h"

const builtin *builtin_named(const builtin *table, span name) {
    for (; table->names; table++)
        if (words_include(table->names, name))
            return table;
    return NULL;
}

static bool bind_arguments(const builtin *called, call *c) {
    uint32_t count = 0;
    uint32_t keywords_used = 0;
    const char *name = called->parameters;
    for (const char *end = NULL; (end = strchr(name, ' ')); name = end + 1, count++) {
        if (count < c->rest.length) {
            c->arguments[count] = list_at(c->rest, count);
            continue;
        }
        for (uint32_t i = 0; i < dict_count(c->keywords) && i < MAX_PARAMETERS; i++) {
            const dict_entry *entry = &c->keywords.dict->entries[i];
            if (span_equal(string_span(entry->key), (span){name, (size_t)(end - name)})) {
                c->arguments[count] = entry->item;
                keywords_used++;
            }
        }
        if (count < called->required && c->arguments[count].kind == VALUE_MISSING)
            return false;
    }
    return c->rest.length <= count && keywords_used == dict_count(c->keywords);
}

value builtin_call(jinja *j, const builtin *called, value self, value arguments, value keywords) {
    call c = {.self = self, .rest = arguments, .keywords = keywords, .variant = called->variant};
    if (called->parameters && !bind_arguments(called, &c))
        return RAISE(j, "wrong arguments for '%.*s'", (int)strcspn(called->names, " "), called->names);
    if (!jinja_spend(j, 2) || !jinja_enter(j))
        return UNDEFINED;
    value result = called->run(j, &c);
    jinja_leave(j);
    return j->failed ? UNDEFINED : result;
}

static value function_range(jinja *j, const call *c) {
    bool from_zero = c->rest.length == 1;
    int64_t start = from_zero ? 0 : value_to_int(j, c->arguments[0]);
    int64_t stop = value_to_int(j, c->arguments[from_zero ? 0 : 1]);
    int64_t step = value_to_int(j, value_or(c->arguments[2], value_int(1)));
    if (!step)
        return RAISE(j, "the step of a range cannot be zero");
    if (step < -INT32_MAX || step > INT32_MAX)
        return UNSUPPORTED(j, "range steps beyond 32 bits are not supported");
    uint64_t count = 0;
    if (step > 0 && start < stop)
        count = (((uint64_t)stop - (uint64_t)start - 1) / (uint64_t)step) + 1;
    if (step < 0 && start > stop)
        count = (((uint64_t)start - (uint64_t)stop - 1) / (uint64_t)-step) + 1;
    if (count > JINJA_MAX_RANGE)
        jinja_fail(j, GNL_ERROR_LIMIT, "a range has over %d items", JINJA_MAX_RANGE);
    return (value){.kind = VALUE_RANGE, .length = (uint32_t)count, .stride = (int32_t)step, .integer = start};
}

void namespace_put(jinja *j, value owner, value name, value content) {
    if (name.kind == VALUE_STRING && string_span(name).data[0] == '_')
        jinja_fail(j, GNL_ERROR_ARGUMENT, "the attributes of a namespace cannot start with an underscore");
    dict_put(j, &owner, name, content);
}

static value function_dict(jinja *j, const call *c) {
    if (c->rest.length > 1)
        return RAISE(j, "dict and namespace take one unnamed argument at most");
    value source = c->rest.length ? list_at(c->rest, 0) : EMPTY_LIST;
    if (source.kind == VALUE_UNDEFINED)
        return value_reject(j, source, "make a dict from");
    value pairs = source.kind == VALUE_DICT ? dict_pairs(j, source) : value_to_list(j, source);
    pairs = value_concat(j, pairs, dict_pairs(j, c->keywords));
    value made = c->variant == VALUE_DICT ? EMPTY_DICT : namespace_create(j);
    for (uint32_t i = 0; i < pairs.length && !j->failed; i++) {
        value pair = value_items(j, list_at(pairs, i));
        if (pair.length != 2)
            return RAISE(j, "a dict is made from pairs");
        if (made.kind == VALUE_DICT)
            dict_put(j, &made, list_at(pair, 0), list_at(pair, 1));
        else
            namespace_put(j, made, list_at(pair, 0), list_at(pair, 1));
    }
    return made;
}

static value function_raise(jinja *j, const call *c) {
    value message = value_to_string(j, c->arguments[0]);
    return RAISE(j, "the template says \"%.*s\"", STRING_ARGUMENTS(message));
}

static value function_time(jinja *j, const call *c) {
    return format_time(j, string_required(j, c->arguments[0]), j->now);
}

static value function_unsupported(jinja *j, const call *c) {
    (void)c;
    return UNSUPPORTED(j, "cycler, joiner and lipsum are not supported");
}

const builtin *function_named(span name) {
    static const builtin functions[] = {
        {"range ", "start stop step ", function_range, 1, 0},
        {"namespace ", NULL, function_dict, 0, VALUE_NAMESPACE},
        {"dict ", NULL, function_dict, 0, VALUE_DICT},
        {"raise_exception ", "message ", function_raise, 1, 0},
        {"strftime_now ", "format ", function_time, 1, 0},
        {"cycler joiner lipsum ", NULL, function_unsupported, 0, 0},
        {0},
    };
    return builtin_named(functions, name);
}
