#include "chat/tools/form.h"

#include "chat/messages.h"

typedef struct writer {
    text *out;
    const call_form *form;
    const char *fence;
} writer;

static void put(const writer *w, const char *literal, span filling) {
    literal_write(w->out, literal, filling, w->fence);
}

static void put_value(const writer *w, const json_t *value) {
    const value_notation *notation = &w->form->notation;
    if (notation->quote && json_is_string(value)) {
        text_printf(w->out, "%s%s%s", w->fence, notation->quote, w->fence);
        content_append(w->out, value);
        text_printf(w->out, "%s%s%s", w->fence, notation->quote, w->fence);
    } else if (notation->quote && json_is_object(value)) {
        text_add(w->out, "{");
        for (void *at = json_object_iter((json_t *)value); at; at = json_object_iter_next((json_t *)value, at)) {
            text_printf(w->out, "%s%s:", at == json_object_iter((json_t *)value) ? "" : ",", json_object_iter_key(at));
            put_value(w, json_object_iter_value(at));
        }
        text_add(w->out, "}");
    } else if (notation->python && json_is_boolean(value)) {
        text_add(w->out, json_is_true(value) ? "True" : "False");
    } else {
        content_append_json(w->out, value);
    }
}

static void put_argument(const writer *w, span key, const json_t *value) {
    const call_form *form = w->form;
    text_append(w->out, key.data, key.length);
    put(w, form->key_end, key);
    bool bare = form->kind == FORM_BARE && json_is_string(value);
    put(w, bare ? form->before_string : form->before_other, key);
    if (bare)
        content_append(w->out, value);
    else
        put_value(w, value);
    put(w, bare ? form->after_string : form->after_other, key);
}

static void put_call(const writer *w, const json_t *function) {
    const call_form *form = w->form;
    json_t *arguments = member(function, "arguments");
    span name = string_span(member(function, "name"));
    if (form->arguments_first) {
        put_value(w, arguments);
        put(w, form->middle, name);
    }
    text_append(w->out, name.data, name.length);
    if (form->kind != FORM_OBJECT && json_is_object(arguments) && !json_object_size(arguments)) {
        put(w, form->no_arguments, name);
        return;
    }
    if (!form->arguments_first)
        put(w, form->middle, name);
    if (form->kind == FORM_OBJECT && !form->arguments_first)
        put_value(w, arguments);
    else if (form->kind != FORM_OBJECT && !json_is_object(arguments))
        put_argument(w, span_of("arguments"), arguments); // they were cut short
    for (void *at = json_object_iter(arguments); at && form->kind != FORM_OBJECT;) {
        put_argument(w, span_of(json_object_iter_key(at)), json_object_iter_value(at));
        at = json_object_iter_next(arguments, at);
        put(w, at ? form->next_key : "", name);
    }
    put(w, form->call_end, name);
}

void form_write(text *out, const call_form *form, const json_t *calls, const char *fence) {
    const writer w = {out, form, fence};
    for (size_t i = 0; i < json_array_size(calls); i++) {
        put(&w, i ? form->separator : form->opening, span_of(""));
        put_call(&w, function_of(json_array_get(calls, i)));
    }
    put(&w, form->closing, span_of(""));
}
