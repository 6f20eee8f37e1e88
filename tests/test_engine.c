// Engines, through the public API. oracle/test_completions.py has tools and schemas in depth.
#include "base/numbers.h"
#include "base/text.h"
#include "engine/engine.h"
#include "pictures/allowance.h"
#include "support/gpu_rig.h"
#include "support/model_rig.h"
#include "support/tiny_vision.h"

#include <jansson.h>
#include <math.h>

enum { CONTEXT = 96, REPLY = 12, TOP = 3 };

typedef struct rig {
    model_rig model;
    gnl_engine *engine;
    test_tokens tokens;
    gnl_tokens prompt;
} rig;

// Of a reply's first two choices.
typedef struct heard {
    int32_t tokens[2][CONTEXT];
    size_t counts[2];
    char text[2][CONTEXT * 16];
    gnl_finish finishes[2];
    gnl_usage usage;
} heard;

static const gnl_sampling lively = {.temperature = 1.5F, .seed = 7};

static int set_up(void **state) {
    static rig r;
    r.model = model_rig_create(tiny_llama_desc);
    // Without 8-bit rounding, so that steps of any size pick the same tokens.
    model_rig_open(&r.model, (gnl_device_desc){.limits = "packed_4x8_integer_dot_product=0"}, CPU_KERNELS);
    gnl_error error;
    const gnl_engine_desc desc = {.context = CONTEXT, .parallel = 2, .pooling = GNL_POOLING_MEAN};
    assert_ok(r.engine = gnl_engine_create(r.model.model, &desc, &error), error);
    r.tokens = random_tokens(&r.model, 1, 5);
    r.prompt = (gnl_tokens){r.tokens.ids, r.tokens.count};
    *state = &r;
    return 0;
}

static int tear_down(void **state) {
    rig *r = *state;
    gnl_engine_free(r->engine);
    model_rig_free(&r->model);
    return 0;
}

static gnl_reply_desc plain(const rig *r) {
    return (gnl_reply_desc){
        .prompts = &r->prompt, .prompt_count = 1, .sampling = &lively, .max_tokens = REPLY, .ignore_end = true};
}

static gnl_reply *start(const rig *r, gnl_reply_desc desc) {
    gnl_error error;
    gnl_reply *reply = gnl_reply_start(r->engine, &desc, &error);
    assert_ok(reply, error);
    return reply;
}

static gnl_event hear(gnl_reply *reply, heard *all) {
    gnl_error error;
    gnl_event event;
    assert_ok(gnl_reply_wait(reply, &event, &error), error);
    assert_true(event.kind == GNL_EVENT_DONE || all->finishes[event.choice] == GNL_FINISH_NONE);
    char *said = all->text[event.choice];
    memcpy(said + strlen(said), event.text, event.length + 1);
    if (event.kind == GNL_EVENT_TOKEN)
        all->tokens[event.choice][all->counts[event.choice]++] = event.token;
    if (event.kind == GNL_EVENT_FINISH)
        all->finishes[event.choice] = event.finish;
    all->usage = event.usage;
    return event;
}

static heard hear_the_rest(gnl_reply *reply, heard all) {
    while (hear(reply, &all).kind != GNL_EVENT_DONE)
        continue;
    assert_int_equal(hear(reply, &all).kind, GNL_EVENT_DONE);
    assert_int_equal(all.usage.reply_tokens, all.counts[0] + all.counts[1]);
    gnl_reply_free(reply);
    return all;
}

static heard alone(const rig *r, gnl_reply_desc desc) {
    return hear_the_rest(start(r, desc), (heard){0});
}

static void assert_same(heard a, heard b) {
    assert_memory_equal(a.tokens, b.tokens, sizeof a.tokens);
    assert_memory_equal(a.text, b.text, sizeof a.text);
    assert_memory_equal(a.finishes, b.finishes, sizeof a.finishes);
}

// A constrained reply holds up its whole step until it has its mask, so the engine must not wait for a reader.
static void replies_may_be_read_in_any_order(void **state) {
    const rig *r = *state;
    gnl_reply_desc descs[] = {plain(r), plain(r), plain(r)};
    descs[0].json = true;
    descs[1].logprobs = true;
    descs[2].choices = 2;
    heard expected[COUNT_OF(descs)];
    gnl_reply *replies[COUNT_OF(descs)];
    for (size_t i = 0; i < COUNT_OF(descs); i++)
        expected[i] = alone(r, descs[i]);
    for (size_t i = 0; i < COUNT_OF(descs); i++)
        replies[i] = start(r, descs[i]);
    assert_int_equal(gnl_engine_describe(r->engine).waiting, 4);
    for (size_t i = COUNT_OF(descs); i-- > 0;)
        assert_same(hear_the_rest(replies[i], (heard){0}), expected[i]);
    assert_int_equal(expected[0].text[0][0], '{');
    assert_memory_equal(expected[2].tokens[0], expected[1].tokens[0], sizeof expected[1].tokens[0]);
    assert_memory_not_equal(expected[2].tokens[0], expected[2].tokens[1], sizeof expected[2].tokens[0]);
}

static void cancelling_one_leaves_the_others(void **state) {
    const rig *r = *state;
    gnl_reply_desc endless = plain(r);
    endless.max_tokens = 0;
    endless.choices = 2;
    heard expected = alone(r, plain(r)), begun = {0};
    gnl_reply *other = start(r, plain(r)), *cancelled = start(r, endless), *waiting = start(r, plain(r));
    while (begun.counts[0] < 3)
        hear(cancelled, &begun);
    gnl_reply_cancel(cancelled);
    gnl_reply_cancel(waiting);
    gnl_engine_info load = gnl_engine_describe(r->engine);
    assert_int_equal(load.running + load.waiting, 1);
    heard cut = hear_the_rest(cancelled, begun);
    assert_true(cut.finishes[0] == GNL_FINISH_CANCELLED && cut.finishes[1] == GNL_FINISH_CANCELLED);
    assert_memory_equal(cut.tokens[0], expected.tokens[0], 3 * sizeof(int32_t));
    assert_int_equal(hear_the_rest(waiting, (heard){0}).finishes[0], GNL_FINISH_CANCELLED);
    assert_same(hear_the_rest(other, (heard){0}), expected);
}

static void an_event_outlives_further_polls(void **state) {
    rig *r = *state;
    gnl_reply_desc desc = plain(r);
    desc.logprobs = true;
    desc.top_logprobs = TOP;
    gnl_reply *reply = start(r, desc);
    heard all = {0};
    gnl_event first = {0};
    while (first.kind != GNL_EVENT_TOKEN)
        first = hear(reply, &all);
    gnl_error error;
    while (gnl_engine_describe(r->engine).running)
        assert_ok(gnl_engine_wait(r->engine, 1, &error), error);

    uint32_t vocabulary = gnl_model_describe(r->model.model)->vocabulary;
    const float *rows = tiny_llama_logits(&r->model.weights, r->prompt.ids, r->prompt.count);
    const float *logits = rows + (r->prompt.count - 1) * vocabulary;
    double sum = 0;
    for (uint32_t token = 0; token < vocabulary; token++)
        sum += exp((double)logits[token]);
    assert_true(first.has_logprobs && fabs(first.logprob - (logits[first.token] - log(sum))) < 0.01);
    assert_int_equal(first.top_count, TOP);
    for (uint32_t i = 0; i < TOP; i++)
        assert_true(fabs(first.top[i].logprob - (logits[first.top[i].token] - log(sum))) < 0.01);
    hear_the_rest(reply, all);
}

static gnl_openai *submit(const rig *r, gnl_openai_route route, const char *json) {
    gnl_error error;
    gnl_openai *request = gnl_openai_prepare(r->engine, &(gnl_openai_desc){route, json, .takes_ids = true}, &error);
    assert_ok(request && gnl_openai_submit(request, &error), error);
    return request;
}

// All that it gives, as a list.
static json_t *read_all(const rig *r, gnl_openai *request) {
    json_t *list = json_array();
    gnl_error error;
    for (bool done = false; !done;) {
        const char *json = NULL;
        assert_ok(gnl_openai_next(request, &json, &done, &error), error);
        if (json)
            assert_int_equal(json_array_append_new(list, json_loads(json, JSON_ALLOW_NUL, NULL)), 0);
        else
            assert_ok(gnl_engine_wait(r->engine, 1, &error), error);
    }
    gnl_openai_free(request);
    return list;
}

static void openai_requests_share_the_engine(void **state) {
    const rig *r = *state;
    gnl_error error;
    gnl_openai *dropped = submit(r, GNL_OPENAI_EMBEDDINGS, "{\"input\": [[9, 8, 7, 6]]}");
    assert_ok(gnl_engine_poll(r->engine, &error), error);
    gnl_openai_free(dropped); // while the GPU has its texts
    gnl_openai *vectors = submit(r, GNL_OPENAI_EMBEDDINGS, "{\"input\": [[5, 6], [7]]}");
    gnl_openai *stream = submit(r, GNL_OPENAI_COMPLETIONS,
                                "{\"prompt\": [5], \"max_tokens\": 3, \"stream\": true, \"logprobs\": 0, \"odd\": 1, "
                                "\"ignore_eos\": true, \"seed\": 1, \"stream_options\": {\"include_usage\": true}}");
    assert_string_equal(gnl_openai_ignored(stream), "odd");
    json_t *chunks = read_all(r, stream), *whole = read_all(r, vectors), *data = NULL;
    int tokens = 0;
    assert_int_equal(
        json_unpack(json_array_get(chunks, json_array_size(chunks) - 1), "{s{si}}", "usage", "total_tokens", &tokens),
        0);
    assert_int_equal(tokens, 4);
    assert_int_equal(json_unpack(whole, "[{so s{si}}!]", "data", &data, "usage", "total_tokens", &tokens), 0);
    assert_true(tokens == 3 && json_array_size(data) == 2);
    json_decref(chunks);
    json_decref(whole);
}

static void bad_requests_are_refused(void **state) {
    const rig *r = *state;
    const gnl_message hello = {.role = "user", .content = "Hello"};
    const struct {
        gnl_reply_desc desc;
        gnl_status status;
        const char *words;
    } cases[] = {
        {{0}, GNL_ERROR_ARGUMENT, "neither"},
        {{&hello, 1, .prompts = &r->prompt, .prompt_count = 1}, GNL_ERROR_ARGUMENT, "both"},
        {{.message_count = 1}, GNL_ERROR_ARGUMENT, "NULL"},
        {{.prompts = &(gnl_tokens){0}, .prompt_count = 1}, GNL_ERROR_ARGUMENT, "empty"},
        {{.prompts = &(gnl_tokens){&(int32_t){-1}, 1}, .prompt_count = 1}, GNL_ERROR_ARGUMENT, "vocabulary"},
        {{&hello, 1, .choices = GNL_MAX_CHOICES + 1}, GNL_ERROR_LIMIT, "at most 16"},
        {{&hello, 1, .logprobs = true, .top_logprobs = 21}, GNL_ERROR_LIMIT, "at most 20"},
        {{&hello, 1, .schema = "{"}, GNL_ERROR_ARGUMENT, "the schema is not valid JSON"},
        {{&hello, 1, .schema = "{\"contains\": {}}"}, GNL_ERROR_UNSUPPORTED, "contains"},
        {{&hello, 1, .tools = &(gnl_tool){"f", .parameters = "x"}, .tool_count = 1}, GNL_ERROR_ARGUMENT, "tools[0]"},
        {{&hello, 1, .tools = &(gnl_tool){0}, .tool_count = 1}, GNL_ERROR_ARGUMENT, "name"},
        {{&hello, 1, .tool_choice = GNL_TOOLS_REQUIRED}, GNL_ERROR_ARGUMENT, "no tools"},
    };
    gnl_error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(gnl_reply_start(r->engine, &cases[i].desc, &error), error, cases[i].status, cases[i].words);
    assert_refused(gnl_reply_start(NULL, &cases[0].desc, &error), error, GNL_ERROR_ARGUMENT, "engine");

    const gnl_reply_desc desc = plain(r);
    gnl_reply *reply = gnl_reply_prepare(r->engine, &desc, &error);
    assert_refused(gnl_reply_wait(reply, &(gnl_event){0}, &error), error, GNL_ERROR_ARGUMENT, "submit");
    assert_ok(gnl_reply_submit(reply, &error), error);
    assert_refused(gnl_reply_submit(reply, &error), error, GNL_ERROR_ARGUMENT, "before");
    gnl_reply_free(reply);
    assert_int_equal(gnl_engine_describe(r->engine).waiting, 0);
}

// A template that knows no tools gets them in a system message, which comes before the caller's.
static void tools_leave_pictures_with_their_messages(void **state) {
    const rig *r = *state;
    gnl_error error;
    const gnl_engine_desc desc = {.context = CONTEXT,
                                  .chat_template = "{% for m in messages %}{{ m.content }}{% endfor %}"};
    gnl_engine *engine = gnl_engine_create(r->model.model, &desc, &error);
    assert_ok(engine, error);
    const gnl_message messages[] = {{.role = "user", .content = "Hello"},
                                    {.role = "user", .pictures = &(gnl_picture){0}, .picture_count = 1}};
    gnl_reply_desc asked = {
        .messages = messages, .message_count = 2, .tools = &(gnl_tool){.name = "f"}, .tool_count = 1};
    assert_refused(gnl_reply_start(engine, &asked, &error), error, GNL_ERROR_UNSUPPORTED, "messages[1].pictures[0]");
    asked.message_count = 1; // so the picture is none of its own, and the instruction is what does not fit
    assert_refused(gnl_reply_start(engine, &asked, &error), error, GNL_ERROR_LIMIT, "the prompt has");
    gnl_engine_free(engine);
}

// Its engine and its model are freed in the middle, as after a lost device.
static void a_detached_reply_goes_on_with_another_model(void **state) {
    const rig *r = *state;
    gnl_error error;
    const gnl_model_desc files = {.path = r->model.path};
    gnl_model *model = gnl_model_begin_load(r->model.device, &files, &error);
    assert_ok(model, error);
    model_use_kernels(model, CPU_KERNELS);
    gnl_engine *engine = gnl_engine_create(model, &(gnl_engine_desc){.context = CONTEXT, .parallel = 2}, &error);
    assert_ok(engine, error);
    const gnl_reply_desc desc = plain(r);
    assert_refused(gnl_reply_start(engine, &desc, &error), error, GNL_ERROR_ARGUMENT, "no weights yet");
    assert_ok(gnl_model_finish_load(model, &error), error);
    assert_refused(gnl_model_finish_load(model, &error), error, GNL_ERROR_ARGUMENT, "not being loaded");

    gnl_reply *reply = gnl_reply_start(engine, &desc, &error);
    assert_ok(reply, error);
    heard so_far = {0};
    while (so_far.counts[0] < 2)
        hear(reply, &so_far);
    assert_true(so_far.usage.reply_tokens < REPLY);
    assert_refused(gnl_reply_resume(reply, r->engine, &error), error, GNL_ERROR_ARGUMENT, "detached");
    gnl_reply_detach(reply);
    gnl_engine_free(engine);
    gnl_model_free(model);
    assert_refused(gnl_reply_submit(reply, &error), error, GNL_ERROR_ARGUMENT, "resume it");
    assert_ok(gnl_reply_resume(reply, r->engine, &error), error);
    assert_same(hear_the_rest(reply, so_far), alone(r, desc));
}

static void an_inspected_model_is_described_but_runs_nothing(void **state) {
    const rig *r = *state;
    gnl_error error;
    gnl_model *model = gnl_model_inspect(&(gnl_model_desc){.path = r->model.path}, &error);
    assert_ok(model, error);
    assert_true(gnl_model_describe(model)->writes_text);
    assert_int_equal(gnl_model_describe(model)->parameters, gnl_model_describe(r->model.model)->parameters);
    assert_refused(gnl_engine_create(model, NULL, &error), error, GNL_ERROR_ARGUMENT, "only inspected");
    assert_refused(gnl_session_create(model, NULL, &error), error, GNL_ERROR_ARGUMENT, "only inspected");
    assert_refused(gnl_embedder_create(model, NULL, &error), error, GNL_ERROR_ARGUMENT, "only inspected");
    assert_refused(gnl_model_finish_load(model, &error), error, GNL_ERROR_ARGUMENT, "not being loaded");
    assert_refused(gnl_model_add_mmproj(model, NULL, &error), error, GNL_ERROR_UNSUPPORTED, "takes no pictures");

    const gnl_tokenizer *tokenizer = gnl_model_tokenizer(model);
    assert_ok(gnl_schema_check(tokenizer, "{\"type\": \"integer\"}", &error), error);
    assert_false(gnl_schema_check(tokenizer, "{\"type\": \"whole\"}", &error));
    const gnl_chat_desc chat = {.request_json = "{\"messages\": [{\"role\": \"user\", \"content\": \"a b c\"}]}",
                                .chat_template = "{{ messages[0].content }}"};
    gnl_tokens tokens;
    size_t length = 0;
    assert_ok(gnl_chat_tokens(tokenizer, &chat, &tokens, &error) && gnl_chat_length(model, &chat, 0, &length, &error),
              error);
    assert_int_equal(length, tokens.count);
    gnl_free(tokens.ids);
    const gnl_chat_desc both = {&(gnl_message){.role = "user"}, 1, .request_json = chat.request_json};
    assert_refused(gnl_chat_length(model, &both, 0, &length, &error), error, GNL_ERROR_ARGUMENT, "only one");
    gnl_model_free(model);
}

// gnl_engine_yield sleeps unless the engine stepped.
static void a_loop_over_an_idle_engine_does_not_spin(void **state) {
    const rig *r = *state;
    gnl_error error;
    while (gnl_engine_describe(r->engine).busy)
        assert_ok(gnl_engine_poll(r->engine, &error), error);
    assert_ok(gnl_engine_poll(r->engine, &error), error);
    assert_false(r->engine->stepped);
    gnl_reply *reply = start(r, plain(r));
    assert_ok(gnl_engine_poll(r->engine, &error), error);
    assert_true(r->engine->stepped);
    gnl_reply_free(reply);
}

// The model can see from here on.
static void requests_share_an_allowance_of_pixels(void **state) {
    enum { VIEW = TINY_VIEW_SIDE * TINY_VIEW_SIDE };
    rig *r = *state;
    gnl_error error;
    const char *encoder = temp_path(&r->model.folder, "encoder.gguf");
    tiny_vision_save("idefics3", r->model.weights.desc.width, encoder);
    assert_ok(gnl_model_add_mmproj(r->model.model, encoder, &error), error);
    const gnl_engine_desc desc = {.context = 2 * CONTEXT, .chat_template = "{{ messages[0].content }}"};
    gnl_engine *engine = gnl_engine_create(r->model.model, &desc, &error);
    assert_ok(engine, error);
    const gnl_picture dot = {.data = "rgb", .size = 3, .width = 1, .height = 1, .low_detail = true};
    const gnl_reply_desc asked = {.messages = &(gnl_message){.role = "user", .pictures = &dot, .picture_count = 1},
                                  .message_count = 1};
    size_t length = 0;
    const gnl_chat_desc chat = {asked.messages, 1, .chat_template = desc.chat_template};
    assert_ok(gnl_chat_length(r->model.model, &chat, 0, &length, &error), error);
    gnl_reply *cancelled = gnl_reply_prepare(engine, &asked, &error);
    assert_ok(cancelled, error);
    gnl_reply_cancel(cancelled);
    assert_int_equal(hear_the_rest(cancelled, (heard){0}).usage.prompt_tokens, length);

    assert_true(allowance_claim(ALLOWED_PIXELS - VIEW, NULL));
    for (int round = 0; round < 2; round++) {
        gnl_reply *held = gnl_reply_prepare(engine, &asked, &error);
        assert_ok(held, error);
        assert_refused(gnl_reply_prepare(engine, &asked, &error), error, GNL_ERROR_MEMORY, "again");
        gnl_reply_free(held);
    }
    allowance_return(ALLOWED_PIXELS - VIEW);
    assert_true(allowance_claim(ALLOWED_PIXELS + 1, NULL));
    allowance_return(ALLOWED_PIXELS + 1);
    gnl_engine_free(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replies_may_be_read_in_any_order),
        cmocka_unit_test(cancelling_one_leaves_the_others),
        cmocka_unit_test(an_event_outlives_further_polls),
        cmocka_unit_test(openai_requests_share_the_engine),
        cmocka_unit_test(bad_requests_are_refused),
        cmocka_unit_test(tools_leave_pictures_with_their_messages),
        cmocka_unit_test(a_detached_reply_goes_on_with_another_model),
        cmocka_unit_test(an_inspected_model_is_described_but_runs_nothing),
        cmocka_unit_test(a_loop_over_an_idle_engine_does_not_spin),
        cmocka_unit_test(requests_share_an_allowance_of_pixels),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
