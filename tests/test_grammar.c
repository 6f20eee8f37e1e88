// The rules of src/grammar one by one. tests/oracle/test_grammar.py checks schemas against a validator.
#include "base/numbers.h"
#include "grammar/matcher.h"
#include "support/fuzz.h"
#include "support/testing.h"
#include "support/vocabularies.h"
#include "tokenizer/characters.h"

#include <stdlib.h>

typedef struct rig {
    gnl_tokenizer *tokenizer;
    token_index *index;
    uint32_t vocabulary;
    grammar *g;
    matcher *m;
    gnl_error error;
} rig;

static int open_rig(void **state) {
    rig *r = *state = calloc(1, sizeof *r);
    if (!r)
        return 1;
    r->tokenizer = small_tokenizer(NULL);
    r->vocabulary = tokenizer_size(r->tokenizer) + 43;
    r->index = token_index_create(r->tokenizer, r->vocabulary, NULL);
    return !r->index;
}

static grammar *begin(rig *r) {
    matcher_free(r->m);
    grammar_free(r->g);
    r->m = NULL;
    return r->g = grammar_create(r->tokenizer, NULL);
}

static int close_rig(void **state) {
    rig *r = *state;
    grammar_free(begin(r));
    token_index_free(r->index);
    gnl_tokenizer_free(r->tokenizer);
    free(r);
    return 0;
}

// The tests write ' for ".
static text requoted(const char *string) {
    text out = {0};
    for (; *string; string++)
        text_append(&out, *string == '\'' ? "\"" : string, 1);
    return out;
}

static bool compile_with(rig *r, const char *schema, schema_desc desc) {
    text source = requoted(schema);
    json_t *parsed = json_loads(source.data, JSON_DECODE_ANY, NULL);
    assert_non_null(parsed);
    desc.schema = parsed;
    grammar_rule rule = grammar_schema(begin(r), &desc);
    json_decref(parsed);
    text_free(&source);
    return grammar_finish(r->g, rule, &r->error);
}

static bool compile(rig *r, const char *schema) {
    return compile_with(r, schema, (schema_desc){0});
}

static void restart(rig *r, int32_t previous) {
    matcher_free(r->m);
    assert_ok(r->m = matcher_create(r->g, r->index, previous, &r->error), r->error);
}

static bool allowed(rig *r, int32_t token) {
    const uint32_t *mask = matcher_mask(r->m, &r->error);
    assert_ok(mask, r->error);
    return mask && mask[token / 32] >> token % 32 & 1;
}

// Whether the reply may begin so. \1 stands for <tool_call>.
static bool begins(rig *r, const char *reply) {
    restart(r, SMALL_ADDED_WORD);
    for (; *reply; reply++) {
        int32_t token = *reply == 1 ? SMALL_TOOL_CALL : SMALL_BYTES + (*reply == '\'' ? '"' : (uint8_t)*reply);
        bool expected = allowed(r, token);
        assert_int_equal(matcher_accept(r->m, token, NULL), expected);
        if (!expected)
            return false;
    }
    return true;
}

static bool fits(rig *r, const char *reply) {
    return begins(r, reply) && matcher_is_complete(r->m);
}

static void strings_are_valid_json_and_utf8(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'type':'string','minLength':1,'maxLength':1}"), r->error);
    static const char *const good[] = {"'a'", "'é'", "'\xf4\x8f\xbf\xbf'", "'\\n'", "'\\u00E9'", "'\\ud83d\\uDE00'"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(fits(r, good[i]));
    // Each is refused at its last byte.
    static const char *const bad[] = {"''",    "'ab",       "'a\\",      "'a\xc3",    "'\n",          "'\x80",
                                      "'\xc1", "'\xe0\x9f", "'\xed\xa0", "'\xf0\x8f", "'\xf4\x90",    "'\xc3'",
                                      "'\\x",  "'\\udc",    "'\\u0000",  "'\\ud800'", "'\\ud800\\u0", "'\\ud800\\udb"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        char shorter[16];
        snprintf(shorter, sizeof shorter, "%.*s", (int)strlen(bad[i]) - 1, bad[i]);
        assert_true(begins(r, shorter));
        assert_false(begins(r, bad[i]));
    }
}

static void no_prefix_is_a_dead_end(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'type':'string','pattern':'^(aaa|é|😀)+$','minLength':2,'maxLength':2}"), r->error);
    assert_true(fits(r, "'é\\ud83d\\ude00'"));
    assert_false(begins(r, "'a") || begins(r, "'\xc4") || begins(r, "'\\u1") || begins(r, "'\\ud83e"));
    assert_ok(compile(r, "{'type':'integer','minimum':250,'maximum':310}"), r->error);
    assert_true(begins(r, "31"));
    assert_false(begins(r, "1") || begins(r, "24") || begins(r, "32") || begins(r, "-"));
    assert_ok(compile(r, "{'properties':{'loop':{'required':['x'],'additionalProperties':false,'type':'object'}}}"),
              r->error);
    assert_false(begins(r, "{'"));
}

static void objects_have_each_key_once(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'properties':{'a':{},'b':{},'c':{'type':'null'},'d':{}},'required':['d','b'],"
                         "'additionalProperties':true}"),
              r->error);
    assert_true(fits(r, "{'c':null,'b':1,'a':[],'d':2,'cc':3}"));
    assert_true(fits(r, "{'d':1,'b':2}"));
    assert_false(begins(r, "{'d':1,'d") || begins(r, "{'a':1,'a") || begins(r, "{'b':1}"));
    assert_false(begins(r, "{'b':1,'d':1,'\\u0063'") || begins(r, "{'b':1,'d':1,'b'"));
}

static void undeclared_keys_come_once_in_each_object(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'type':'object','properties':{}}"), r->error);
    assert_true(fits(r, "{'ab':{'ab':1,'b':2},'a':[{'a':1},{'a':1}],'b':2,'abc':3,'':4,'é':5,'è':6}"));
    assert_true(begins(r, "{'ab':1,'c':2,'ab"));
    assert_false(begins(r, "{'ab':1,'c':2,'ab'") || begins(r, "{'':1,''") || begins(r, "{'é':{},'é'"));
    // The keys outlast many rounds of forgetting states.
    text many = {0};
    for (int i = 0; i < 2000; i++)
        text_printf(&many, "%c\"key%d\":1", i ? ',' : '{', i);
    text_add(&many, ",\"key7");
    restart(r, SMALL_ADDED_WORD);
    assert_ok(matcher_accept_bytes(r->m, span_of(many.data), &r->error), r->error);
    assert_true(allowed(r, SMALL_BYTES + '7') && !allowed(r, SMALL_BYTES + '"'));
    text_free(&many);
    assert_ok(compile_with(r, "{'type':'object'}", (schema_desc){.notation.quote = "<tool_call>"}), r->error);
    assert_true(fits(r, "{a:1,ab:2}"));
    assert_false(begins(r, "{a:1,a:"));
    assert_ok(compile_with(r, "{'properties':{}}", (schema_desc){.arguments = true}), r->error);
    assert_false(begins(r, "{'"));
}

static void scarce_keys_run_out_and_never_repeat(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'propertyNames':{'pattern':'^(a|ab|c)$'}}"), r->error);
    assert_true(fits(r, "{'ab':1,'c':2,'a':3}") && begins(r, "{'a':1,'ab") && begins(r, "{'ab':1,'a'"));
    assert_false(begins(r, "{'c':1,'c") || begins(r, "{'ab':1,'ab") || begins(r, "{'a':1,'ab':2,'a"));
    assert_false(begins(r, "{'a':1,'ab':2,'c':3,") || begins(r, "{'a':1,'\\u0061"));
    assert_ok(compile(r, "{'propertyNames':{'maxLength':1}}"), r->error);
    assert_true(fits(r, "{'a':1,'\\n':2,'é':3,'è':4}") && begins(r, "{'a':1,'"));
    assert_false(allowed(r, SMALL_BYTES + 'a') || begins(r, "{'é':1,'é") || begins(r, "{'\\n':1,'\\n"));
    assert_ok(compile(r, "{'items':{'type':'integer','minimum':0,'maximum':2},'uniqueItems':true}"), r->error);
    assert_true(fits(r, "[2,0,1]"));
    assert_false(begins(r, "[2,2") || begins(r, "[0,-") || begins(r, "[0,1,2,"));
}

static void a_lenient_schema_gives_up_only_what_it_must(void **state) {
    rig *r = *state;
    const schema_desc lenient = {.lenient = true};
    assert_ok(compile_with(r, "{'type':'integer','oneOf':[{'minimum':3},{'maximum':5}]}", lenient), r->error);
    assert_true(fits(r, "2") && fits(r, "6") && !fits(r, "4") && !json_object_size(grammar_skipped(r->g)));
    assert_ok(compile_with(r, "{'oneOf':[{'type':'integer'},{'type':'number'}]}", lenient), r->error);
    assert_true(fits(r, "2") && !begins(r, "n") && json_object_get(grammar_skipped(r->g), "oneOf"));
    assert_ok(compile_with(r, "{'minLength':1e12}", lenient), r->error);
    assert_true(fits(r, "''") && json_object_get(grammar_skipped(r->g), ""));
}

static void a_wide_union_keeps_every_branch(void **state) {
    rig *r = *state;
    text schema = {0};
    for (int i = 0; i < 300; i++)
        text_printf(&schema,
                    "%s{'properties':{'kind':{'const':%d}},'required':['kind','a','b','c','d','e','f','g','h']}",
                    i ? "," : "{'anyOf':[", i);
    text_add(&schema, "]}");
    assert_ok(compile(r, schema.data), r->error);
    assert_true(begins(r, "{'kind':0,'h':") && begins(r, "{'kind':299,'h':"));
    text_free(&schema);
}

static void white_space_is_bounded(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'type':'array'}"), r->error);
    assert_true(begins(r, "[\n"));
    size_t spaces = 0;
    while (spaces < 100 && matcher_accept(r->m, SMALL_BYTES + ' ', NULL))
        spaces++;
    assert_int_equal(spaces, 40);
    assert_false(begins(r, " ") || begins(r, "[] ") || begins(r, "[\n\n\n"));
}

static void a_first_space_is_dropped_after_a_control_token(void **state) {
    rig *r = *state;
    grammar *g = begin(r);
    assert_ok(grammar_finish(g, grammar_literal(g, span_of("aa")), &r->error), r->error);
    int32_t spaced = tokenizer_find(r->tokenizer, "▁a");
    restart(r, SMALL_ADDED_WORD);
    assert_false(allowed(r, spaced));
    restart(r, SMALL_BOS);
    assert_true(allowed(r, spaced) && matcher_accept(r->m, spaced, NULL));
    assert_false(allowed(r, spaced));
    restart(r, SMALL_BOS);
    assert_true(matcher_accept(r->m, SMALL_BYTES + ' ', NULL));
    assert_false(allowed(r, spaced));
}

static void a_reply_ends_only_when_complete(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'enum':[1,12]}"), r->error);
    assert_true(begins(r, ""));
    assert_false(allowed(r, SMALL_EOS) || matcher_accept(r->m, SMALL_EOS, NULL) || matcher_accept(r->m, -1, NULL));
    assert_true(fits(r, "1") && matcher_can_continue(r->m) && allowed(r, SMALL_EOS) && allowed(r, SMALL_TURN_END));
    assert_true(matcher_accept_bytes(r->m, span_of("2"), NULL) && matcher_is_complete(r->m));
    assert_false(matcher_can_continue(r->m));
}

static void tool_calls_mix_tokens_text_and_schemas(void **state) {
    rig *r = *state;
    grammar *g = begin(r);
    json_t *root = json_pack("{s:{s:s},s:{s:s}}", "p", "$ref", "#/a~1b%20", "a/b ", "type", "string");
    grammar_rule open = grammar_marker(g, "<p>"), close = grammar_literal(g, span_of("\n</p>"));
    const bare_value bare = {"\n</p>", open, close, open, close};
    grammar_rule value = grammar_schema(g, &(schema_desc){json_object_get(root, "p"), root, .bare = &bare});
    json_decref(root);
    grammar_rule call = GRAMMAR_SEQUENCE(g, grammar_marker(g, "<tool_call>"), value);
    assert_ok(
        grammar_finish(g, GRAMMAR_SEQUENCE(g, grammar_pattern(g, "^[^<]*$"), grammar_repeat(g, call, 1, 2)), &r->error),
        r->error);
    assert_true(fits(r, "so\1<p>a 'b'\n</q>\\\n</p>\1<p>\n</p>"));
    assert_false(matcher_can_continue(r->m));
    assert_false(fits(r, "so") || begins(r, "<") || begins(r, "\1<p>\1") || begins(r, "\1<p>\n</p>x"));
}

static void strings_may_stand_between_markers(void **state) {
    rig *r = *state;
    const char *schema = "{'properties':{'b':{'enum':['x',2]},'C':{'type':'string'},'a':{}},'required':['b','C','a']}";
    assert_ok(compile_with(r, schema, (schema_desc){.notation.quote = "<tool_call>"}), r->error);
    assert_true(fits(r, "{a:{k:[1,true]},b:\1x\1,C:\1'\n\\\1}") && fits(r, "{a:1,b:2,C:\1\1}"));
    assert_false(begins(r, "{b:2,b") || begins(r, "{a:'"));
}

static void refusals_name_the_keyword_and_its_place(void **state) {
    rig *r = *state;
    static const char *const cases[][2] = {
        {"{'properties':{'a':{'items':{'contains':{}}}}}", "schema/properties/a/items: \"contains\""},
        {"{'anyOf':[{},{'unevaluatedItems':false}]}", "schema/anyOf/1: \"unevaluatedItems\""},
        {"{'$ref':'#/$defs/x','$defs':{'x':{'pattern':'(a)\\\\1'}}}", "schema/$defs/x: \"pattern\""},
        {"{'type':'string','oneOf':[{'format':'date'},{'format':'uuid'}]}", "schema/oneOf/1: \"format\""},
        {"{'patternProperties':{'(a)\\\\1':{}}}", "\"pattern\""},
        {"{'uniqueItems':true}", "\"uniqueItems\""},
        {"{'multipleOf':0.01}", "\"multipleOf\""},
        {"{'minProperties':2,'propertyNames':{'maxLength':0}}", "\"minProperties\""},
        {"{'type':'string','format':'regex'}", "\"format\""},
        {"{'enum':[[1]],'maxItems':0}", "\"enum\""},
        {"{'type':'text'}", "\"type\""},
        {"{'maxLength':'1'}", "\"maxLength\""},
        {"{'$ref':'other.json'}", "\"$ref\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(compile(r, cases[i][0]));
        if (!strstr(r->error.message, cases[i][1]))
            fail_msg("%s", r->error.message);
        assert_ok(compile_with(r, cases[i][0], (schema_desc){.lenient = true}), r->error);
        assert_int_equal(json_object_size(grammar_skipped(r->g)), 1);
    }
    static const char *const impossible[] = {"false", "{'anyOf':[{'$ref':'#'},{}]}",
                                             "{'type':'integer','minimum':0.1,'maximum':0.9}",
                                             "{'properties':{'a':{'$ref':'#'}},'required':['a']}"};
    for (size_t i = 0; i < COUNT_OF(impossible); i++) {
        assert_false(compile(r, impossible[i]));
        assert_int_equal(r->error.status, GNL_ERROR_ARGUMENT);
    }
    assert_false(compile_with(r, "{'type':'array'}", (schema_desc){.object_only = true}));
}

static void schemas_that_explode_are_refused(void **state) {
    rig *r = *state;
    text unions = {0};
    for (int i = 0; i < 25; i++)
        text_add(&unions, i ? ",{'anyOf':[{'minLength':1},{'maxLength':9}]}" : "{'allOf':[{}");
    text_add(&unions, "]}");
    const char *const cases[] = {unions.data, "{'pattern':'a.{30}$'}", "{'minLength':1e12}"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(compile(r, cases[i]));
        assert_int_equal(r->error.status, GNL_ERROR_LIMIT);
    }
    text_free(&unions);
}

static void ambiguity_and_long_replies_can_be_finished(void **state) {
    rig *r = *state;
    assert_ok(compile(r, "{'anyOf':[{'items':{'$ref':'#'}},{'items':{'$ref':'#'},'maxItems':9},{'maxLength':99999}]}"),
              r->error);
    assert_true(fits(r, "[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]"));
    // Each character is a new state, so the old ones are forgotten many times.
    assert_ok(compile(r, "{'properties':{'a':{'maxLength':99999},'b':{},'c':{}}}"), r->error);
    assert_true(begins(r, "{'c':1,'a':'"));
    size_t length = 0;
    while (length < 200000 && matcher_accept(r->m, SMALL_BYTES + 'x', NULL))
        length++;
    assert_int_equal(length, 99999);
    assert_true(matcher_accept_bytes(r->m, span_of("\",\""), NULL) && allowed(r, SMALL_BYTES + 'b'));
    assert_false(allowed(r, SMALL_BYTES + 'a') || allowed(r, SMALL_BYTES + 'c'));
}

// Never meets a dead end, and what it finishes parses.
static void walk(rig *r, uint64_t *random) {
    restart(r, SMALL_ADDED_WORD);
    text reply = {0};
    for (int step = 0; step < 40 && matcher_can_continue(r->m); step++) {
        int32_t token = (int32_t)random_below(random, r->vocabulary);
        const uint32_t *mask = matcher_mask(r->m, &r->error);
        assert_ok(mask, r->error);
        while (mask && !(mask[token / 32] >> token % 32 & 1))
            token = (token + 1) % (int32_t)r->vocabulary;
        assert_ok(matcher_accept(r->m, token, &r->error), r->error);
        text_add(&reply, gnl_token_bytes(r->tokenizer, token, NULL));
    }
    json_t *parsed = json_loads(text_string(&reply), JSON_DECODE_ANY, NULL);
    if (matcher_is_complete(r->m) && !parsed)
        fail_msg("not JSON: %s", reply.data);
    json_decref(parsed);
    text_free(&reply);
}

// Replaces a random part of `value` with one of `donor`, or mutates it if it is a string.
static void graft(json_t *value, json_t *donor, uint64_t *random) {
    static const char *const words[] = {"(",   ")", "(?!", "(?=", "[", "]", "[^", "|",
                                        "{2,", "}", "\\",  "\\u", "*", "$", "/",  NULL};
    for (void *at; (at = json_object_iter(donor)) && random_below(random, 3); donor = json_object_iter_value(at))
        for (size_t skip = random_below(random, (uint32_t)json_object_size(donor)); skip; skip--)
            at = json_object_iter_next(donor, at);
    void *at = json_object_iter(value);
    for (size_t skip = at ? random_below(random, (uint32_t)json_object_size(value)) : 0; skip; skip--)
        at = json_object_iter_next(value, at);
    json_t *part = json_object_iter_value(at);
    if (json_is_object(part) && random_below(random, 8)) {
        graft(part, donor, random);
    } else if (json_is_string(part) && random_below(random, 4)) {
        text changed = fuzz_mutate(random, (span){json_string_value(part), json_string_length(part)}, words);
        json_string_setn(part, changed.data, changed.length);
        text_free(&changed);
    } else if (json_is_object(donor) && random_below(random, 2)) {
        json_object_update_new(value, json_deep_copy(donor));
    } else {
        json_object_iter_set_new(value, at, json_deep_copy(donor));
    }
}

static void mutated_schemas_compile_or_fail_cleanly(void **state) {
    rig *r = *state;
    json_t *cases = json_load_file(PROJECT_ROOT "/tests/oracle/schemas.json", 0, NULL);
    uint32_t count = (uint32_t)json_array_size(cases);
    assert_true(count >= 20);
    uint64_t random = 1;
    size_t rounds = fuzz_rounds(1000), compiled = 0;
    for (size_t round = 0; round < rounds; round++) {
        json_t *schema = json_deep_copy(json_object_get(json_array_get(cases, random_below(&random, count)), "schema"));
        for (size_t edit = 0; edit <= round % 3; edit++)
            graft(schema, json_object_get(json_array_get(cases, random_below(&random, count)), "schema"), &random);
        grammar_rule rule = grammar_schema(begin(r), &(schema_desc){.schema = schema, .lenient = round % 2});
        json_decref(schema);
        if (grammar_finish(r->g, rule, &r->error)) {
            walk(r, &random);
            compiled++;
        } else {
            assert_int_not_equal(r->error.status, GNL_ERROR_MEMORY);
            assert_int_equal(valid_utf8_length(span_of(r->error.message)), strlen(r->error.message));
        }
    }
    assert_true(compiled > rounds / 4 && compiled < rounds - rounds / 10);
    json_decref(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_valid_json_and_utf8),
        cmocka_unit_test(no_prefix_is_a_dead_end),
        cmocka_unit_test(objects_have_each_key_once),
        cmocka_unit_test(undeclared_keys_come_once_in_each_object),
        cmocka_unit_test(scarce_keys_run_out_and_never_repeat),
        cmocka_unit_test(a_lenient_schema_gives_up_only_what_it_must),
        cmocka_unit_test(a_wide_union_keeps_every_branch),
        cmocka_unit_test(white_space_is_bounded),
        cmocka_unit_test(a_first_space_is_dropped_after_a_control_token),
        cmocka_unit_test(a_reply_ends_only_when_complete),
        cmocka_unit_test(tool_calls_mix_tokens_text_and_schemas),
        cmocka_unit_test(strings_may_stand_between_markers),
        cmocka_unit_test(refusals_name_the_keyword_and_its_place),
        cmocka_unit_test(schemas_that_explode_are_refused),
        cmocka_unit_test(ambiguity_and_long_replies_can_be_finished),
        cmocka_unit_test(mutated_schemas_compile_or_fail_cleanly),
    };
    return cmocka_run_group_tests(tests, open_rig, close_rig);
}
