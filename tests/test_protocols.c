// The codecs that translate to OpenAI's chat, with no model: prompts, replies to made-up events, and fuzzing.
// oracle/test_server_protocols.py has them behind the server, and test_clients.py behind their clients.
#include "base/json_values.h"
#include "base/numbers.h"
#include "models/model.h"
#include "protocols/registry.h"
#include "support/fuzz.h"
#include "support/testing.h"
#undef SHAPE // the GGUF writer has its own
#include "engine/reply.h"
#include "support/vocabularies.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

static char template[] =
    "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}"
    "{% if tools %}<tool_call>{\"name\": <function-name>, \"arguments\": {}}</tool_call>{% endif %}"
    "{% for m in messages %}[{{ m.role }} {{ m.tool_call_id }}]{{ m.reasoning_content }}|{{ m.content or '' }}"
    "{% for call in m.tool_calls or [] %}<tool_call>\n{\"name\": \"{{ call.function.name }}\", \"arguments\": "
    "{{ call.function.arguments | tojson }}}\n</tool_call>{% endfor %}[end]{% endfor %}"
    "{% if add_generation_prompt %}[assistant ]|{% endif %}";

static int open_engine(void **state) {
    static gnl_model model;
    static gnl_engine engine;
    model = (gnl_model){.tokenizer = small_tokenizer("gpt-2")};
    model.info.vocabulary = tokenizer_size(model.tokenizer);
    // Nothing is submitted, so the scheduler only has to be there.
    engine =
        (gnl_engine){.model = &model, .chat_template = template, .scheduler = (scheduler *)&engine, .context = 4096};
    *state = &engine;
    return 0;
}

static int close_engine(void **state) {
    gnl_tokenizer_free(((gnl_engine *)*state)->model->tokenizer);
    return 0;
}

// JSON is written with ' for ", to be legible.
static text with_quotes(const char *source) {
    text json = {0};
    for (; *source; source++)
        text_append(&json, *source == '\'' ? "\"" : source, 1);
    return json;
}

static const char recalled[] =
    "{'resp_1': {'messages': [{'role': 'user', 'content': 'Go'}], 'output': [{'type': 'reasoning', 'content': "
    "[{'text': 'Hm'}]}, {'type': 'message', 'role': 'assistant', 'content': [{'text': 'So'}]}, {'type': "
    "'function_call', 'call_id': 'a', 'name': 'f', 'arguments': '{\\'x\\': 1}'}, {'type': 'function_call', "
    "'call_id': 'b', 'name': 'n__g', 'arguments': ''}]},"
    " 'msg_1': {'type': 'message', 'role': 'assistant', 'content': [{'type': 'output_text', 'text': 'So'}]}}";

static protocol_request *prepare(gnl_engine *engine, const char *path, const char *body, api_error *error) {
    text json = with_quotes(body), records = with_quotes(recalled);
    const protocol_desc desc = {.codec = endpoint_find(path)->codec,
                                .request_json = text_string(&json),
                                .recalled = records.data,
                                .model_name = "m",
                                .random = 1};
    protocol_request *request = protocol_prepare(engine, &desc, error);
    text_free(&json);
    text_free(&records);
    return request;
}

// ---- Requests ----

#define SCHEMA "{'type': 'object', 'properties': {'x': {'type': 'number'}}}"
#define CHAT_TOOLS                                                                                                     \
    "'tools': [{'type': 'function', 'function': {'name': 'f', 'description': 'F', 'parameters': " SCHEMA "}}, "        \
    "{'type': 'function', 'function': {'name': 'n__g', 'description': 'G', 'parameters': {}}}]"
#define RESPONSES_TOOLS                                                                                                \
    "'tools': [{'type': 'function', 'name': 'f', 'description': 'F', 'parameters': " SCHEMA ", 'strict': false}, "     \
    "{'type': 'web_search'}, {'type': 'namespace', 'name': 'n', 'tools': [{'type': 'function', 'name': 'g', "          \
    "'description': 'G', 'parameters': {}}]}]"
#define RESPONSES_RESULTS                                                                                              \
    "{'type': 'function_call_output', 'call_id': 'b', 'output': [{'type': 'input_text', 'text': 'B'}]}, "              \
    "{'type': 'function_call_output', 'call_id': 'a', 'output': 'A'}, "                                                \
    "{'role': 'user', 'content': [{'type': 'input_text', 'text': 'And'}, {'type': 'input_text', 'text': 'then'}]}"

static const char as_chat[] =
    "{'messages': [{'role': 'system', 'content': 'Be brief'}, {'role': 'user', 'content': 'Go'}, {'role': 'assistant', "
    "'reasoning_content': 'Hm', 'content': 'So', 'tool_calls': [{'id': 'a', 'function': {'name': 'f', 'arguments': "
    "{'x': 1}}}, {'id': 'b', 'function': {'name': 'n__g', 'arguments': {}}}]}, {'role': 'tool', 'tool_call_id': 'b', "
    "'content': 'B'}, {'role': 'tool', 'tool_call_id': 'a', 'content': 'A'}, {'role': 'user', 'content': "
    "'And\\nthen'}], " CHAT_TOOLS "}";

// Each says the same as `as_chat`, with a limit of 7 tokens and a temperature of 0.5.
static const struct {
    const char *path, *body, *ignored;
} conversations[] = {
    {"/v1/responses",
     "{'instructions': 'Be brief', 'input': [{'role': 'user', 'content': 'Go'}, {'type': 'reasoning', 'summary': [], "
     "'encrypted_content': 'gunnel-plain:Hm'}, {'type': 'web_search_call'}, {'type': 'function_call', 'call_id': 'a', "
     "'name': 'f', 'arguments': '{\\'x\\': 1}'}, {'type': 'item_reference', 'id': 'msg_1'}, {'type': 'function_call', "
     "'call_id': 'b', 'namespace': 'n', 'name': 'g', 'arguments': '{}'}, " RESPONSES_RESULTS "], " RESPONSES_TOOLS
     ", 'max_output_tokens': 7, 'temperature': 0.5, 'text': {'format': {'type': 'text'}}, 'include': [], 'stream': "
     "true}",
     "tools.web_search, input.web_search_call"},
    {"/v1/responses",
     "{'instructions': 'Be brief', 'previous_response_id': 'resp_1', 'input': [" RESPONSES_RESULTS "], " RESPONSES_TOOLS
     ", 'max_output_tokens': 7, 'temperature': 0.5, 'reasoning': {'summary': 'auto'}, 'truncation': 'auto', "
     "'tool_choice': {'type': 'allowed_tools', 'mode': 'auto', 'tools': [{'type': 'function', 'name': 'f'}]}}",
     "truncation, tools.web_search"},
    {"/v1/messages",
     "{'system': [{'type': 'text', 'text': 'x-anthropic-billing-header: cch=1;'}, {'type': 'text', 'text': 'Be brief', "
     "'cache_control': {}}], 'messages': [{'role': 'user', 'content': 'Go'}, {'role': 'assistant', 'content': "
     "[{'type': "
     "'thinking', 'thinking': 'Hm', 'signature': 's'}, {'type': 'redacted_thinking'}, {'type': 'text', 'text': 'So'}, "
     "{'type': 'tool_use', 'id': 'a', 'name': 'f', 'input': {'x': 1}}]}, {'role': 'assistant', 'content': [{'type': "
     "'tool_use', 'id': 'b', 'name': 'n__g', 'input': {}}]}, {'role': 'user', 'content': [{'type': 'text', 'text': "
     "'And'}, {'type': 'tool_result', 'tool_use_id': 'b', 'content': [{'type': 'text', 'text': 'B'}]}, {'type': "
     "'tool_result', 'tool_use_id': 'a', 'content': 'A'}, {'type': 'document', 'source': {'type': 'text', 'data': "
     "'then'}}]}], 'tools': [{'name': 'f', 'description': 'F', 'input_schema': " SCHEMA "}, {'type': 'bash_20250124'}, "
     "{'name': 'n__g', 'description': 'G', 'input_schema': {}}], 'max_tokens': 7, 'temperature': 0.5, 'stream': true, "
     "'thinking': {'type': 'enabled', 'budget_tokens': 1024}, 'tool_choice': {'type': 'auto'}, 'stop_sequences': "
     "['z']}",
     "content.redacted_thinking, tools.bash_20250124, thinking.budget_tokens"},
    {"/api/chat",
     "{'messages': [{'role': 'system', 'content': 'Be brief'}, {'role': 'user', 'content': 'Go', 'images': []}, "
     "{'role': "
     "'assistant', 'thinking': 'Hm', 'content': 'So', 'tool_calls': [{'id': 'a', 'function': {'index': 0, 'name': 'f', "
     "'arguments': {'x': 1}}}, {'id': 'b', 'function': {'name': 'n__g', 'arguments': {}}}]}, {'role': 'tool', "
     "'tool_name': 'n__g', 'content': 'B'}, {'role': 'tool', 'content': 'A'}, {'role': 'user', 'content': "
     "'And\\nthen'}], " CHAT_TOOLS ", 'options': {'num_predict': 7, 'temperature': 0.5, 'num_ctx': 9}, 'format': '', "
     "'keep_alive': '5m', 'think': 'max'}",
     "num_ctx"},
};

static void every_protocol_makes_the_prompt_of_a_chat(void **state) {
    api_error error = {0};
    protocol_request *chat = prepare(*state, "/v1/chat/completions", as_chat, &error);
    assert_ok(chat, error.cause);
    const gnl_tokens expected = chat->reply->request.prompts[0];
    for (size_t i = 0; i < COUNT_OF(conversations); i++) {
        protocol_request *request = prepare(*state, conversations[i].path, conversations[i].body, &error);
        assert_ok(request, error.cause);
        const reply_request *read = &request->reply->request;
        assert_int_equal(read->prompts->count, expected.count);
        assert_memory_equal(read->prompts->ids, expected.ids, expected.count * sizeof *expected.ids);
        assert_true(read->asked.max_tokens == 7 && read->sampling.temperature == 0.5F);
        assert_string_equal(text_string(&request->ignored), conversations[i].ignored);
        protocol_free(request);
    }
    protocol_free(chat);
}

#define HELLO "'messages': [{'role': 'user', 'content': 'Hello'}]"

#define RESULT(id, content) ", {'role': 'tool', 'tool_call_id': '" id "', 'content': '" content "'}"
#define AFTER_CALLS(first, second, third, results)                                                                     \
    "{'messages': [{'role': 'user', 'content': 'Go'}, {'role': 'assistant', 'tool_calls': [{'id': '" first "', "       \
    "'function': {'name': 'f'}}, {'id': '" second "', 'function': {'name': 'f'}}, {'id': '" third "', 'function': "    \
    "{'name': 'f'}}]}" results "]}"

static void results_are_read_in_the_order_of_their_calls(void **state) {
    static const char *const cases[][2] = {
        {AFTER_CALLS("a", "b", "c", RESULT("c", "3") RESULT("a", "1") RESULT("b", "2")), "123"},
        {AFTER_CALLS("a", "b", "c", RESULT("b", "2") RESULT("a", "1")), "12"},
        {AFTER_CALLS("a", "a", "a", RESULT("a", "1") RESULT("a", "2") RESULT("a", "3")), "123"},
        {AFTER_CALLS("a", "b", "c", RESULT("z", "1") RESULT("b", "2") RESULT("y", "3") RESULT("x", "4")), "1234"},
    };
    const gnl_tokenizer *tokenizer = ((gnl_engine *)*state)->model->tokenizer;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        api_error error = {0};
        protocol_request *request = prepare(*state, "/v1/chat/completions", cases[i][0], &error);
        assert_ok(request, error.cause);
        const gnl_tokens prompt = request->reply->request.prompts[0];
        text digits = {0};
        for (size_t at = 0; at < prompt.count; at++) {
            size_t length = 0;
            const char *bytes = gnl_token_bytes(tokenizer, prompt.ids[at], &length);
            text_append(&digits, bytes, length == 1 && *bytes >= '0' && *bytes <= '9');
        }
        assert_string_equal(text_string(&digits), cases[i][1]);
        text_free(&digits);
        protocol_free(request);
    }
}

static void ollamas_samplers_that_gunnel_lacks_are_named_as_ignored(void **state) {
    static const struct {
        const char *body, *ignored;
        float penalty;
    } cases[] = {
        {"{" HELLO ", 'options': {'repeat_penalty': 1.5, 'repeat_last_n': 64, 'typical_p': 1.0, 'mirostat': 0}}", "",
         1.5F},
        {"{" HELLO ", 'options': {'repeat_penalty': 1.5, 'repeat_last_n': 0}}", "", 1},
        {"{" HELLO ", 'options': {'repeat_penalty': 1.5, 'repeat_last_n': 33, 'typical_p': 0.7, 'mirostat': 1}}",
         "options.mirostat, options.typical_p, options.repeat_last_n", 1.5F},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        api_error error = {0};
        protocol_request *request = prepare(*state, "/api/chat", cases[i].body, &error);
        assert_ok(request, error.cause);
        assert_string_equal(text_string(&request->ignored), cases[i].ignored);
        assert_true(request->reply->request.sampling.repeat_penalty == cases[i].penalty);
        protocol_free(request);
    }
}

static void refusals_use_the_protocols_own_names(void **state) {
    static const char *const cases[][3] = {
        {"/v1/responses", "{}", "\"input\""},
        {"/v1/responses", "{'input': 'a', 'max_output_tokens': 0}", "\"max_output_tokens\""},
        {"/v1/responses", "{'input': 'a', 'background': true}", "\"background\""},
        {"/v1/responses", "{'input': 'a', 'n': 2}", "\"n\""},
        {"/v1/responses", "{'input': 'a', 'previous_response_id': 'msg_1'}", "was not found"},
        {"/v1/responses", "{'input': [{'id': 'msg_1'}, {'id': 'msg_1'}]}", "input[1] names an item"},
        {"/v1/responses", "{'input': [{'role': 'user', 'content': [{'type': 'input_file'}]}]}", "input[0] has a part"},
        {"/v1/responses", "{'input': 'a', 'tool_choice': {'type': 'web_search'}}", "OpenAI hosts"},
        {"/v1/responses",
         "{'input': 'a', 'text': {'format': {'type': 'json_schema', 'strict': true, 'schema': "
         "{'type': 'cat'}}}}",
         "text.format.schema"},
        {"/v1/messages", "{'system': 'a'}", "\"messages\""},
        {"/v1/messages", "{" HELLO ", 'stop_sequences': [1]}", "\"stop_sequences\""},
        {"/v1/messages", "{" HELLO ", 'tools': [{'name': 'f'}]}", "\"input_schema\""},
        {"/v1/messages", "{'messages': [{'role': 'user', 'content': [{'type': 'tool_use'}]}]}", "another role"},
        {"/v1/messages", "{'messages': [{'role': 'user', 'content': [{'type': 'document', 'source': {}}]}]}",
         "messages[0] has a document"},
        {"/api/chat", "{" HELLO ", 'format': 'yaml'}", "\"format\""},
        {"/api/chat", "{" HELLO ", 'options': {'num_predict': 1.5}}", "\"num_predict\""},
        {"/api/generate", "{'prompt': 'a', 'context': [1]}", "/api/chat"},
        {"/api/generate", "{'prompt': 'a', 'suffix': 'b'}", "\"suffix\""},
        {"/api/generate", "{'prompt': 'a', 'raw': true, 'system': 'b'}", "\"raw\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        api_error error = {0};
        assert_null(prepare(*state, cases[i][0], cases[i][1], &error));
        if (!strstr(error.cause.message, cases[i][2]) || api_error_status(&error) != 400)
            fail_msg("%s gave: %s", cases[i][1], error.cause.message);
    }
}

// ---- Replies ----

typedef struct said {
    gnl_event_kind kind;
    const char *text;
} said;

// The bytes on the wire, when the model says each of these in a token. A stream is also kept alive before each.
static text answer(protocol_request *request, const char *path, const said *tokens, gnl_finish finish) {
    const codec *format = request->codec;
    json_t *chunks = json_array();
    assert_true(!request->stream || !format->open || format->open(request, chunks));
    for (; tokens->kind; tokens++) {
        const gnl_event event = {tokens->kind, .text = tokens->text, .length = strlen(tokens->text), .call_id = "id"};
        assert_true(!request->stream || format->keep_alive(request, chunks));
        assert_true(format->hear(request, &event, chunks));
        assert_true(format->hear(request, &(gnl_event){GNL_EVENT_TOKEN, .text = ""}, chunks));
    }
    assert_true(format->hear(request, &(gnl_event){GNL_EVENT_FINISH, .text = "", .finish = finish}, chunks));
    assert_true(format->hear(request, &(gnl_event){GNL_EVENT_DONE, .text = ""}, chunks));
    protocol_release(request);
    text wire = {0};
    if (!request->stream)
        assert_int_equal(json_array_append_new(chunks, format->whole(request)), 0);
    for (size_t i = 0; i < json_array_size(chunks); i++)
        wire_append_chunk(&wire, endpoint_find(path), json_array_get(chunks, i));
    assert_false(wire.failed);
    json_decref(chunks);
    return wire;
}

static const said calling[] = {{GNL_EVENT_REASONING, "Hm"},
                               {GNL_EVENT_TEXT, "So"},
                               {GNL_EVENT_CALL, "n__g"},
                               {GNL_EVENT_ARGUMENTS, "{\"input\": \"a\\n"},
                               {GNL_EVENT_ARGUMENTS, "b\", \"x\": 3.141592653589793}"},
                               {0}};
static const said cut_short[] = {{GNL_EVENT_CALL, "n__g"}, {GNL_EVENT_ARGUMENTS, "{\"x\": [1"}, {0}};
static const said silent[] = {{0}};

#define CUSTOM "'input': 'a', 'tools': [{'type': 'namespace', 'name': 'n', 'tools': [{'type': 'custom', 'name': 'g'}]}]"

static void calls_arrive_whole_and_exact(void **state) {
    static const struct {
        const char *path, *body;
        const said *tokens;
        const char *expected;
    } cases[] = {
        {"/v1/messages", "{" HELLO "}", calling,
         "'content':[{'type':'text','text':'So'},{'type':'tool_use','id':'id','name':'n__g','input':{'input':'a\\nb',"
         "'x':3.141592653589793"},
        {"/v1/messages", "{" HELLO "}", cut_short, "'input':{}}],'stop_reason':'max_tokens'"},
        {"/v1/messages", "{" HELLO "}", silent, "'content':[{'type':'text','text':''}]"},
        {"/api/chat", "{" HELLO "}", calling, "'name':'n__g','arguments':{'input':'a\\nb','x':3.141592653589793"},
        {"/api/chat", "{" HELLO ", 'stream': false}", cut_short, "'content':''},'done':true,'done_reason':'length'"},
        {"/v1/responses", "{'input': 'a', " RESPONSES_TOOLS "}", calling,
         "'type':'function_call','call_id':'id','name':'g','namespace':'n'"},
        {"/v1/responses", "{'input': 'a'}", cut_short, "'status':'incomplete','type':'function_call'"},
        {"/v1/responses", "{" CUSTOM "}", calling,
         "'type':'custom_tool_call','call_id':'id','name':'g','namespace':'n','input':'a\\nb'"},
        {"/v1/responses", "{" CUSTOM ", 'stream': true}", calling, "'output_index':2,'delta':'a\\nb'}\n\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        api_error error = {0};
        protocol_request *request = prepare(*state, cases[i].path, cases[i].body, &error);
        assert_ok(request, error.cause);
        gnl_finish finish = cases[i].tokens == cut_short ? GNL_FINISH_LENGTH : GNL_FINISH_STOP;
        text wire = answer(request, cases[i].path, cases[i].tokens, finish), expected = with_quotes(cases[i].expected);
        if (!strstr(wire.data, expected.data))
            fail_msg("%s is not in %s", expected.data, wire.data);
        text_free(&wire);
        text_free(&expected);
        protocol_free(request);
    }
}

// ---- Fuzzing ----

static void gather_values(json_t *tree, json_t *all) {
    json_array_append(all, tree);
    for (size_t i = 0; i < json_array_size(tree); i++)
        gather_values(json_array_get(tree, i), all);
    for (void *at = json_object_iter(tree); at; at = json_object_iter_next(tree, at))
        gather_values(json_object_iter_value(at), all);
}

// Most changes to bytes give no JSON at all. This puts one of the `values` in a random place.
static void graft(uint64_t *seed, json_t *body, const json_t *values) {
    json_t *places = json_array(), *place = NULL;
    gather_values(body, places);
    while (!json_is_array(place) && !json_is_object(place))
        place = json_array_get(places, random_below(seed, (uint32_t)json_array_size(places)));
    json_t *value = json_deep_copy(json_array_get(values, random_below(seed, (uint32_t)json_array_size(values))));
    void *at = json_object_iter(place);
    for (size_t skipped = random_below(seed, (uint32_t)json_object_size(place) + 1); skipped--;)
        at = json_object_iter_next(place, at);
    if (json_is_array(place))
        json_array_insert_new(place, random_below(seed, (uint32_t)json_array_size(place) + 1), value);
    else if (at)
        json_object_iter_set_new(place, at, value);
    else
        json_object_update_new(place, value);
    json_decref(places);
}

// A request is refused as the client's fault, or else answered.
static bool try_request(gnl_engine *engine, const char *path, const char *body) {
    api_error error = {0};
    protocol_request *request = prepare(engine, path, body, &error);
    if (!request && (api_error_status(&error) != 400 || !*error.cause.message))
        fail_msg("%s %s gave: %s", path, body, error.cause.message);
    bool accepted = request != NULL;
    if (request && request->reply) {
        text wire = answer(request, path, calling, GNL_FINISH_CALLS);
        text_free(&wire);
    }
    protocol_free(request);
    return accepted;
}

static json_t *parse_sample(const char *source) {
    text json = with_quotes(source);
    json_t *parsed = json_loads(json.data, JSON_ALLOW_NUL, NULL);
    assert_non_null(parsed);
    text_free(&json);
    return parsed;
}

static void the_readers_bear_any_request(void **state) {
    static const char *const paths[] = {"/v1/responses", "/v1/responses/input_tokens",
                                        "/v1/messages",  "/v1/messages/count_tokens",
                                        "/api/chat",     "/api/generate",
                                        "/api/embed",    "/api/embeddings"};
    static const char others[] =
        "[null, true, -1, 1e300, '', 'a\\u0000b', [], {}, {'prompt': 'a', 'system': 'b', 'raw': false, 'images': "
        "['AA']}, "
        "{'raw': true, 'prompt': 'a', 'logprobs': true}, {" CUSTOM "}, {'type': 'image', 'source': {'data': 'AA'}}, "
        "{'type': 'input_image', 'image_url': 'data:,'}, {'type': 'additional_tools', 'tools': []}, {'n': 2}, "
        "{'output_config': {'effort': 'max', 'format': {'type': 'json_schema', 'schema': {}}}}, {'format': {}}, "
        "{'type': 'custom_tool_call', 'call_id': 'c', 'name': 'g'}, {'type': 'tool', 'name': 'f'}, {'store': false}, "
        "{'include': ['message.output_text.logprobs', 'reasoning.encrypted_content']}, {'metadata': {'user_id': 1}}]";
    json_t *values = json_array(), *extra = parse_sample(others);
    gather_values(extra, values);
    json_t *samples[COUNT_OF(conversations)];
    for (size_t i = 0; i < COUNT_OF(conversations); i++)
        gather_values(samples[i] = parse_sample(conversations[i].body), values);
    uint64_t seed = 1;
    size_t rounds = fuzz_rounds(1200), accepted = 0;
    for (size_t round = 0; round < rounds; round++) {
        size_t sample = round % COUNT_OF(conversations);
        json_t *body = json_deep_copy(samples[sample]);
        for (uint32_t edits = 1 + random_below(&seed, 3); edits--;)
            graft(&seed, body, random_below(&seed, 3) ? values : extra);
        char *grafted = json_dumps(body, 0);
        text mutated = fuzz_mutate(&seed, span_of(grafted), NULL), ended = {0};
        text_append(&ended, mutated.data, mutated.length);
        accepted += try_request(*state, conversations[sample].path, grafted);
        try_request(*state, paths[random_below(&seed, COUNT_OF(paths))], grafted);
        try_request(*state, conversations[sample].path, ended.data);
        text_free(&mutated);
        text_free(&ended);
        free(grafted);
        json_decref(body);
    }
    assert_true(accepted > rounds / 10 && accepted < rounds - rounds / 10);
    for (size_t i = 0; i < COUNT_OF(conversations); i++)
        json_decref(samples[i]);
    json_decref(values);
    json_decref(extra);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_protocol_makes_the_prompt_of_a_chat),
        cmocka_unit_test(results_are_read_in_the_order_of_their_calls),
        cmocka_unit_test(ollamas_samplers_that_gunnel_lacks_are_named_as_ignored),
        cmocka_unit_test(refusals_use_the_protocols_own_names),
        cmocka_unit_test(calls_arrive_whole_and_exact),
        cmocka_unit_test(the_readers_bear_any_request),
    };
    return cmocka_run_group_tests(tests, open_engine, close_engine);
}
