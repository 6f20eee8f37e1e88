// Any history is accepted by any template, and all its text reaches the prompt. oracle/test_templates.py checks that a
// history which suits its template gives transformers' prompt.
#include "base/numbers.h"
#include "chat/messages.h"
#include "chat/outline.h"
#include "support/fuzz.h"
#include "support/testing.h"
#include "support/vocabularies.h"

#include <glob.h>
#include <stdlib.h>

#define EACH "{% for m in messages %}"
#define ALTERNATE "{% if (m.role == 'user') != (loop.index0 is even) %}{{ raise_exception('Alternate') }}{% endif %}"
#define CALLS "{% for c in m.tool_calls %}"

// Each has a habit of some real ones.
static const char open_minded[] =
    EACH "<{{ m.role }}>{{ m.content }}" CALLS "({{ c.function.arguments|tojson }}){% endfor %}{% endfor %}";
static const char alternating[] = EACH ALTERNATE "{{ '<' + m.role + '>' + m.content|trim }}{% endfor %}"
                                                 "{{ '<assistant>' if add_generation_prompt }}";
static const char first_system_only[] =
    EACH "{% if m.role != 'system' or loop.first %}<{{ m.role }}>{{ m.content }}{% endif %}{% endfor %}";
static const char first_call_only[] =
    EACH "<{{ m.role }}>{{ m.tool_calls[0].function.arguments|items|list if m.tool_calls else m.content }}{% endfor %}";
static const char string_arguments[] =
    EACH "<{{ m.role }}>{{ m.content }}" CALLS "{{ c.type + c.function.arguments }}{% endfor %}{% endfor %}";
static const char parts_only[] = EACH "<{{ m.role }}>{% for p in m.content %}{{ p.text }}{% endfor %}{% endfor %}";
static const char first_part_only[] = EACH "{{ m.content if m.content is string else m.content[0].text }}{% endfor %}";
static const char last_two_only[] = "{% for m in messages[-2:] %}<{{ m.role }}>{{ m.content|upper }}{% endfor %}";

// ---- Random histories ----

typedef struct writer {
    uint64_t random;
    json_t *messages;
    uint32_t texts, calls;
} writer;

static bool one_in(writer *w, uint32_t count) {
    return random_below(&w->random, count) == 0;
}

static json_t *next_text(writer *w) {
    return json_sprintf("TEXT%uX", w->texts++);
}

static json_t *random_content(writer *w) {
    if (!one_in(w, 5))
        return one_in(w, 12) ? json_string("") : next_text(w);
    json_t *parts = json_array();
    for (uint32_t count = 1 + random_below(&w->random, 3); count; count--)
        json_array_append_new(parts, json_pack("{ss so}", "type", "text", "text", next_text(w)));
    return parts;
}

static json_t *add(writer *w, const char *role, json_t *content) {
    json_t *message = json_pack("{ss so}", "role", role, "content", content);
    json_array_append_new(w->messages, message);
    return message;
}

static void add_result(writer *w, uint32_t call) {
    json_object_set_new(add(w, "tool", random_content(w)), "tool_call_id", json_sprintf("call_%u", call));
}

// The results come in either order, and now and then one is missing.
static void add_calls(writer *w, json_t *message) {
    uint32_t count = one_in(w, 3) ? 2 + random_below(&w->random, 2) : 1, first = w->calls;
    json_t *calls = json_array();
    json_object_set_new(message, "tool_calls", calls);
    for (; w->calls < first + count; w->calls++) {
        json_t *arguments = json_sprintf(one_in(w, 6) ? "{\"a\": \"TEXT%uX" : "{\"a\": \"TEXT%uX\"}", w->texts++);
        json_array_append_new(calls, json_pack("{so ss s{ss so}}", "id", json_sprintf("call_%u", w->calls), "type",
                                               "function", "function", "name", "f", "arguments", arguments));
    }
    bool backwards = one_in(w, 4);
    for (uint32_t i = one_in(w, 15); i < count; i++)
        add_result(w, backwards ? first + count - 1 - i : first + i);
}

static void add_turn(writer *w) {
    static const char *const roles[] = {"system", "developer", "user", "user", "user", "assistant", "assistant"};
    bool calls = one_in(w, 4);
    if (one_in(w, 40)) {
        add_result(w, 0); // its call was cut off with the older turns
        return;
    }
    const char *role = calls ? "assistant" : roles[random_below(&w->random, COUNT_OF(roles))];
    json_t *message = add(w, role, calls && one_in(w, 2) ? json_null() : random_content(w));
    if (*role == 'a' && one_in(w, 3))
        json_object_set_new(message, one_in(w, 2) ? "reasoning" : "reasoning_content", json_string("Hm"));
    if (calls)
        add_calls(w, message);
}

static char *random_request(writer *w) {
    w->messages = json_array();
    w->texts = w->calls = 0;
    for (uint32_t turns = 1 + random_below(&w->random, one_in(w, 10) ? 60 : 6); turns; turns--)
        add_turn(w);
    json_t *tools = json_pack("[{ss s{ss ss s{ss s{s{ss ss}}}}}]", "type", "function", "function", "name", "f",
                              "description", "Does it", "parameters", "type", "object", "properties", "a", "type",
                              "string", "description", "What");
    json_t *body = json_pack("{so sO*}", "messages", w->messages, "tools", one_in(w, 2) ? tools : NULL);
    char *request = json_dumps(body, 0);
    json_decref(body);
    json_decref(tools);
    return request;
}

static void check_random_histories(const gnl_tokenizer *tokenizer, const char *name, const char *source) {
    writer w = {.random = span_hash(span_of(source))};
    for (size_t round = fuzz_rounds(25); round--;) {
        char *request = random_request(&w);
        gnl_error error = {0};
        char *prompt =
            gnl_chat_text(tokenizer, &(gnl_chat_desc){.request_json = request, .chat_template = source}, NULL, &error);
        if (!prompt)
            fail_msg("%s: %s\n%s", name, error.message, request);
        for (uint32_t i = 0; prompt && i < w.texts; i++) {
            char wanted[24];
            snprintf(wanted, sizeof wanted, "TEXT%uX", i);
            if (!strstr(prompt, wanted))
                fail_msg("%s lost %s of\n%s", name, wanted, request);
        }
        gnl_free(prompt);
        free(request);
    }
}

static void no_habit_loses_text(void **state) {
    const char *const sources[] = {open_minded,      alternating, first_system_only, first_call_only,
                                   string_arguments, parts_only,  first_part_only,   last_two_only};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        check_random_histories(*state, sources[i], sources[i]);
}

static void no_real_template_loses_text(void **state) {
    text pattern = {0};
    text_printf(&pattern, "%s/*.jinja", shared_path("fixtures/templates"));
    glob_t found;
    assert_int_equal(glob(pattern.data, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        text source = read_whole_file(found.gl_pathv[i]);
        check_random_histories(*state, found.gl_pathv[i], source.data);
        text_free(&source);
    }
    globfree(&found);
    text_free(&pattern);
}

// ---- The reshapings themselves ----

// The tests write ' for ".
static void assert_prompt(const gnl_tokenizer *tokenizer, const char *source, const char *body, const char *expected) {
    text request = {0};
    for (; *body; body++)
        text_append(&request, *body == '\'' ? "\"" : body, 1);
    gnl_error error;
    char *prompt =
        gnl_chat_text(tokenizer, &(gnl_chat_desc){.request_json = request.data, .chat_template = source}, NULL, &error);
    assert_ok(prompt, error);
    assert_string_equal(prompt, expected);
    gnl_free(prompt);
    text_free(&request);
}

#define SAY(role, content) "{'role':'" role "','content':'" content "'}"
#define CALL(id, arguments) "{'id':'" id "','function':{'name':'f','arguments':'" arguments "'}}"
#define RESULT(id, content) "{'role':'tool','tool_call_id':'" id "','content':'" content "'}"
#define CHAT(messages) "{'messages':[" messages "]}"

static void only_what_the_template_needs_is_changed(void **state) {
    const char *systems = CHAT(SAY("system", "a") "," SAY("Developer", "b") "," SAY("user", "c") "," //
                               SAY("user", "d") "," SAY("system", "e"));
    assert_prompt(*state, open_minded, systems, "<system>a<system>b<user>c<user>d<system>e");
    assert_prompt(*state, first_system_only, systems, "<system>a\n\nb<user>c<user>d<user>e");
    assert_prompt(*state, alternating, systems, "<user>a\n\nb\n\nc\n\nd\n\ne<assistant>");
    assert_prompt(*state, alternating, CHAT(SAY("assistant", "a") "," SAY("user", "b")),
                  "<user>Begin.<assistant>a<user>b<assistant>");

    const char *calls = CHAT(SAY("user", "a") ",{'role':'assistant','content':'b','tool_calls':[" //
                             CALL("1", "{\\'x\\':1}") "," CALL("2", "{cut") "]},"                 //
                             RESULT("2", "two") "," RESULT("1", "one"));
    assert_prompt(*state, open_minded, calls, "<user>a<assistant>b({\"x\": 1})(\"{cut\")<tool>two<tool>one");
    assert_prompt(*state, first_call_only, calls,
                  "<user>a<assistant>b<assistant>[('x', 1)]<tool>one<assistant>[('arguments', '{cut')]<tool>two");
    assert_prompt(*state, string_arguments, calls,
                  "<user>a<assistant>bfunction{\"x\": 1}function{cut<tool>two<tool>one");
    assert_prompt(*state, first_system_only, calls,
                  "<user>a<assistant>b\n\nTool call: f {\"x\": 1}\n\nTool call: f {cut<tool>two<tool>one");
}

static void a_given_template_with_no_loop_picks_its_messages(void **state) {
    assert_prompt(*state, "Translate: {{ messages[-1].content }}", CHAT(SAY("user", "a") "," SAY("user", "b")),
                  "Translate: b");
}

static void older_and_rarer_forms_keep_their_text(void **state) {
    assert_prompt(
        *state, open_minded,
        CHAT("{'role':'assistant','function_call':{'name':'f','arguments':'{}'}}," SAY(
            "function", "a") ","
                             "{'role':'assistant','content':null,'refusal':'b'},"
                             "{'role':'assistant','content':[{'type':'refusal','refusal':'c'}]},"
                             "{'role':'assistant','tool_calls':[{'type':'custom','custom':{'name':'f','input':'d'}}]}"),
        "<assistant>({})<tool>a<assistant>b<assistant>c<assistant>({\"input\": \"d\"})");
}

static void a_text_that_the_template_refuses_is_still_shown(void **state) {
    const char *source = EACH "{{ raise_exception('No') if m.role == 'assistant' and '!' in m.content }}"
                              "<{{ m.role }}>{{ m.content }}{% endfor %}";
    assert_prompt(*state, source, CHAT(SAY("user", "a") "," SAY("assistant", "b!") "," SAY("user", "c")),
                  "<user>user: a\n\nassistant: b!\n\nuser: c");
}

#define PREFILLED(content) "{'messages':[" SAY("user", "a") "," SAY("assistant", content) "]"

static void a_last_assistant_message_is_continued(void **state) {
    const char *source = EACH "<{{ m.role }}>{{ m.reasoning }}|{{ m.content }}.{% endfor %}"
                              "{{ '<assistant>' if add_generation_prompt }}";
    assert_prompt(*state, source, PREFILLED("b ") "}", "<user>|a.<assistant>|b ");
    assert_prompt(*state, alternating, PREFILLED("b ") "}", "<user>a<assistant>b");
    assert_prompt(*state, source, PREFILLED("") "}", "<user>|a.<assistant>");
    assert_prompt(*state, source, PREFILLED("b") ",'continue_final_message':false}",
                  "<user>|a.<assistant>|b.<assistant>");
    assert_prompt(*state, source, PREFILLED("b") ",'add_generation_prompt':true}",
                  "<user>|a.<assistant>|b.<assistant>");
    assert_prompt(*state, source, PREFILLED("b") ",'add_generation_prompt':false}", "<user>|a.<assistant>|b.");
    const char *reasoning = CHAT(SAY("user", "a") ",{'role':'assistant','reasoning_content':'So'}");
    assert_prompt(*state, source, reasoning, "<user>|a.<assistant>So");
    assert_prompt(*state, alternating, reasoning, "<user>a<assistant>");
}

static void a_long_history_has_a_short_outline(void **state) {
    (void)state;
    writer w = {.random = 1, .messages = json_array()};
    for (int i = 0; i < 3000; i++) {
        const char *role = i % 2 ? "assistant" : "user";
        json_t *message = add(&w, i == 1500 ? "system" : role, next_text(&w));
        if (i % 2 && one_in(&w, 2)) {
            json_object_set_new(message, "tool_calls", json_pack("[{s{ss}}]", "function", "name", "f"));
            json_object_set_new(add(&w, "tool", next_text(&w)), "tool_call_id", json_string("1"));
        }
    }
    outline made = outline_of(w.messages, "");
    size_t systems = 0;
    for (size_t i = 0; i < json_array_size(made.messages); i++)
        systems += has_role(json_array_get(made.messages, i), "system");
    assert_true(!made.failed && json_array_size(made.messages) < 40 && systems == 1);
    json_decref(made.messages);
    json_decref(w.messages);
}

static int set_up(void **state) {
    *state = small_tokenizer(NULL);
    return 0;
}

static int tear_down(void **state) {
    gnl_tokenizer_free(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_habit_loses_text),
        cmocka_unit_test(no_real_template_loses_text),
        cmocka_unit_test(only_what_the_template_needs_is_changed),
        cmocka_unit_test(a_given_template_with_no_loop_picks_its_messages),
        cmocka_unit_test(older_and_rarer_forms_keep_their_text),
        cmocka_unit_test(a_text_that_the_template_refuses_is_still_shown),
        cmocka_unit_test(a_last_assistant_message_is_continued),
        cmocka_unit_test(a_long_history_has_a_short_outline),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
