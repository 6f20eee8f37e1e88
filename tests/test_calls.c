// The learner and the reader of tool calls, on damaged input. oracle/test_call_forms.py has whole requests.
#include "base/numbers.h"
#include "engine/calls/call_grammar.h"
#include "engine/calls/call_reader.h"
#include "support/fuzz.h"
#include "support/testing.h"
#include "support/vocabularies.h"

#define WRITING(call)                                                                                                  \
    "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}{% set f = c.function %}" call                   \
    "{% endfor %}{% endfor %}"
#define EACH(argument) "{% for k, v in f.arguments.items() %}" argument "{% endfor %}"

static const struct {
    const char *source, *calls, *read;
} samples[] = {
    {WRITING("<tool_call>{{ f | tojson }}</tool_call>"),
     "<tool_call>{\"name\": \"f\", \"arguments\": {\"s\": \"}\\\"\", \"n\": [1, {}]}}</tool_call>",
     "f{\"s\": \"}\\\"\", \"n\": [1, {}]}"},
    {WRITING("<f={{ f.name }}>" EACH("<p={{ k }}>{{ v }}</p>") "</f>"), "<f=f><p=s>a</q</p><p=n>['1', None]</p></f>",
     "f{\"s\": \"a</q\", \"n\": [\"1\", null]}"},
    {WRITING("[CALL]{{ f.name }}[ID]{{ c.id }}[ARGS]{{ f.arguments | tojson }}"),
     "[CALL]f[ID]a1[ARGS]{\"n\": 1}[CALL]f[ID]2[ARGS]{}", "f{\"n\": 1}f{}"},
    {WRITING("<py>{{ f.name }}(" EACH("{{ k }}={{ v | tojson }}{{ ', ' if not loop.last }}") ")"),
     "<py>f(s='\\'\"\\x01', n=True)<py>f()", "f{\"s\": \"'\\\"\\u0001\", \"n\": true}f{}"},
    {WRITING("<tool_call>{{ f.name }}{ " EACH(
         "{{ k }}:{{ '<tool_call>' ~ v ~ '<tool_call>' if v is string else v }},") "}"),
     NULL, NULL},
};

typedef struct rig {
    gnl_tokenizer *tokenizer;
    token_index *index;
    tool only;
    tool_set tools;
} rig;

static void rig_open(rig *r) {
    *r = (rig){.tokenizer = small_tokenizer("gpt-2"), .tools = {.items = &r->only, .count = 1, .parallel = true}};
    r->index = token_index_create(r->tokenizer, tokenizer_size(r->tokenizer), NULL);
    r->only = (tool){.name = "f", .schema = json_pack("{s{s{ss} s{}}}", "properties", "s", "type", "string", "n")};
}

static void rig_close(rig *r) {
    arena_free(&r->tools.offer.form.memory);
    json_decref((json_t *)r->only.schema);
    token_index_free(r->index);
    gnl_tokenizer_free(r->tokenizer);
}

static bool learn(rig *r, const char *source) {
    arena_free(&r->tools.offer.form.memory);
    return form_learn(&r->tools.offer.form, &(template_probe){.tokenizer = r->tokenizer, .chat_template = source});
}

// What was read of `bytes`, when they come `step` at a time.
static text read_calls(const rig *r, span bytes, size_t step) {
    call_reader reader = {.tools = &r->tools, .tokenizer = r->tokenizer, .index = r->index};
    text result = {0};
    for (size_t at = 0; at < bytes.length; at += step)
        assert_true(call_reader_add_bytes(&reader, (span){bytes.data + at, MIN(step, bytes.length - at)}, NULL));
    for (size_t i = 0; i < reader.count; i++)
        text_printf(&result, "%s%s", text_string(&reader.items[i].name), text_string(&reader.items[i].arguments));
    call_reader_free(&reader);
    return result;
}

static const char *const words[] = {"{", "}",  "[", "]", "\"", "'", "\\",  "\xff", ",", ":",           "</p>",
                                    ">", "\n", "f", "(", ")",  "=", "<p=", " ",    "0", "<tool_call>", "{{ f.name }}",
                                    NULL};

// A grammar keeps such text from the reader, which must bear it all the same.
static void the_reader_bears_any_bytes(void **state) {
    (void)state;
    rig r;
    rig_open(&r);
    uint64_t seed = 1;
    for (size_t i = 0; samples[i].calls; i++) {
        assert_true(learn(&r, samples[i].source));
        text read = read_calls(&r, span_of(samples[i].calls), 1);
        assert_string_equal(text_string(&read), samples[i].read);
        text_free(&read);
        for (size_t round = fuzz_rounds(200); round--;) {
            text bytes = fuzz_mutate(&seed, span_of(samples[i].calls), words);
            text whole = read_calls(&r, (span){bytes.data, bytes.length}, bytes.length);
            text pieces = read_calls(&r, (span){bytes.data, bytes.length}, 1 + random_below(&seed, 4));
            assert_string_equal(text_string(&whole), text_string(&pieces));
            text_free(&bytes);
            text_free(&whole);
            text_free(&pieces);
        }
    }
    rig_close(&r);
}

static void any_template_gives_a_form_that_compiles_or_none(void **state) {
    (void)state;
    rig r;
    rig_open(&r);
    uint64_t seed = 2;
    size_t rounds = fuzz_rounds(1500), learnt = 0;
    for (size_t round = 0; round < rounds; round++) {
        size_t i = round % COUNT_OF(samples);
        text changed = fuzz_mutate(&seed, span_of(samples[i].source), words), source = {0};
        text_append(&source, changed.data, changed.length); // with a NUL after it
        text_free(&changed);
        if (learn(&r, text_string(&source))) {
            gnl_error error = {0};
            grammar *g = grammar_create(r.tokenizer, NULL);
            assert_ok(grammar_finish(g, call_grammar(g, &r.tools), &error), error);
            grammar_free(g);
            text read = read_calls(&r, span_of(samples[i % (COUNT_OF(samples) - 1)].calls), 3);
            text_free(&read);
            learnt++;
        }
        text_free(&source);
    }
    assert_true(learnt > rounds / 100);
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reader_bears_any_bytes),
        cmocka_unit_test(any_template_gives_a_form_that_compiles_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
