#include "speech/pick.h"

#include "base/numbers.h"
#include "models/whisper.h"
#include "ops/op.h"

typedef struct pick {
    uint32_t vocabulary;
    speech_tokens tokens;
} pick;

#define SET_WORD(k, name, field) kernel_set(k, name, offsetof(pick_state, field) / 4)

static void generate(kernel *k, const gnl_tensor *node) {
    const pick *p = node->parameters;
    // A thread's slots of the three reductions take 32 bytes.
    uint32_t wanted = k->caps->kind == GPU_CPU ? 16 : MIN(1024, k->caps->max_workgroup_bytes / 40);
    uint32_t threads = kernel_threads(k->caps, wanted);
    kernel_launch(k, (kernel_grid){threads, 1, 1, 1});
    kernel_reduction(k, (kernel_team){.function = "all_tops", .value = "vec4f", .members = threads, .maximum = true});
    kernel_reduction(k, (kernel_team){.function = "all_sums", .value = "vec2f", .members = threads});
    kernel_reduction(k, (kernel_team){.function = "all_picks", .value = "vec2u", .members = threads, .maximum = true});
    kernel_read(k, "logits", node->sources[0]);
    kernel_read(k, "bans", node->sources[1]);
    kernel_write(k, "state", node->target);
    kernel_set(k, "VOCABULARY", p->vocabulary);
    kernel_set(k, "END_OF_TEXT", p->tokens.end);
    kernel_set(k, "NO_TIMESTAMPS", p->tokens.no_timestamps);
    kernel_set(k, "FIRST_TIMESTAMP", p->tokens.first_timestamp);
    kernel_set(k, "BANNED_FIRST", WHISPER_BANNED_FIRST);
    kernel_set(k, "BANNED_ALWAYS", WHISPER_BANNED);
    SET_WORD(k, "AT_TOKEN", token);
    SET_WORD(k, "AT_POSITION", position);
    SET_WORD(k, "AT_PROMPT_LENGTH", prompt_length);
    SET_WORD(k, "AT_TIMESTAMPS", timestamps);
    SET_WORD(k, "AT_EARLIEST", earliest);
    SET_WORD(k, "AT_AFTER_LATEST", after_latest);
    SET_WORD(k, "AT_TEMPERATURE", temperature);
    SET_WORD(k, "AT_SEED", seed);
    SET_WORD(k, "AT_LOGPROB", logprob);
    SET_WORD(k, "AT_TOKENS", tokens);
    kernel_expand(k, "speech/pick.wgsl");
    k->cost = 64.0 * p->vocabulary;
}

static const op pick_op = {.name = "pick_speech", .kind = OP_OPAQUE, .generate = generate};

void op_pick_speech(gnl_tensor *state, gnl_tensor *logits, gnl_tensor *bans, uint32_t vocabulary,
                    speech_tokens tokens) {
    const pick p = {vocabulary, tokens};
    if (state && logits && bans)
        graph_node(state->graph, &(node_desc){.op = &pick_op,
                                              .shape = SHAPE(1),
                                              .sources = {logits, bans},
                                              .target = state,
                                              .parameters = &p,
                                              .parameter_bytes = sizeof p});
}
