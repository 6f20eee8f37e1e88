// Whisper's pick of a token, against its rules as plain masks.
#include "base/half.h"
#include "base/numbers.h"
#include "check/check.h"
#include "models/whisper.h"
#include "speech/pick.h"

enum {
    END = 4001,
    TIMES = END + 9,
    VOCABULARY = TIMES + 301,
    PADDED = ROUND_UP(VOCABULARY, 4),
    PROMPT = 2,
    STEPS = 14
};

typedef struct speech_case {
    bool timestamps;
    float temperature;
} speech_case;

static bool is_allowed(uint32_t token, const uint32_t *written, uint32_t count, const float *bans, bool timestamps) {
    if (bans[token] == WHISPER_BANNED || (bans[token] == WHISPER_BANNED_FIRST && count == 0))
        return false;
    if (!timestamps)
        return true;
    if (count == 0)
        return token >= TIMES && token <= TIMES + 50;
    bool last = written[count - 1] >= TIMES, closed = last && count > 1 && written[count - 2] < TIMES;
    uint32_t latest = 0;
    for (uint32_t i = 0; i < count; i++)
        latest = MAX(latest, written[i]);
    if (token >= TIMES)
        return closed ? token >= latest : !last && token > latest;
    return token != TIMES - 1 && (!closed || token >= END);
}

// Leaves in `logits` the logprobs of what may be picked, and -infinity for the rest.
static void apply_rules(float *logits, const uint32_t *written, uint32_t count, const float *bans, bool timestamps) {
    double times = 0, words = 0, likeliest_text = 0;
    for (uint32_t token = 0; token < VOCABULARY; token++) {
        logits[token] = is_allowed(token, written, count, bans, timestamps) ? logits[token] : -INFINITY;
        *(token < TIMES ? &words : &times) += exp((double)logits[token]);
        likeliest_text = token < TIMES ? fmax(likeliest_text, exp((double)logits[token])) : likeliest_text;
    }
    bool must_time = timestamps && times > likeliest_text;
    for (uint32_t token = 0; token < VOCABULARY; token++)
        logits[token] =
            must_time && token < TIMES ? -INFINITY : logits[token] - (float)log(must_time ? times : times + words);
}

// Timestamps are by turns unlikely, likely only together, and likelier than all. The text ends two steps early.
static float *make_logits(check *c, uint32_t step) {
    float *logits = check_random(c, PADDED, 4);
    for (uint32_t token = TIMES; logits && token < VOCABULARY; token++)
        logits[token] += (float)(step % 3) * 4 - 6 - (float)(token - TIMES) / 100;
    if (logits) {
        logits[TIMES - 1] = logits[5] = 9;
        logits[6] = step == 1 ? 9 : 0;
        logits[END] = step == STEPS - 3 ? 30 : -9;
    }
    return logits;
}

// Runs a step, and adds to `logprob`. False when the pick broke a rule, or was not the likeliest and had to be.
static bool step_is_right(check *c, const gpu_range memory[2], const float *bans, speech_case how, uint32_t step,
                          float *logprob) {
    float *logits = make_logits(c, step);
    if (!logits || !gpu_write(c->device, memory[0], logits, &c->graph.error))
        return true;
    check_run(c, 1);
    const pick_state *state = check_download(c, memory[1]);
    if (!state || c->plans_only)
        return true;
    uint32_t picked = state->token;
    if (state->position != step + 1 || state->tokens[step + 1] != picked || picked >= VOCABULARY)
        return false;
    if (step + 1 < PROMPT || state->tokens[step] == END)
        return picked == (step + 1 < PROMPT ? END + 2 : END);
    apply_rules(logits, state->tokens + PROMPT, step + 1 - PROMPT, bans, how.timestamps);
    *logprob += logits[picked];
    check_compare(c, &state->logprob, logprob, 1, 1e-4);
    for (uint32_t token = 0; how.temperature == 0 && token < VOCABULARY; token++)
        if (logits[token] > logits[picked])
            return false;
    return isfinite(logits[picked]);
}

static void pick(check_suite *suite, speech_case how) {
    enum { WORDS = sizeof(pick_state) / 4 + STEPS + 1 };
    check c = check_begin(suite);
    float *bans = check_array(&c, PADDED, sizeof *bans), logprob = 0;
    pick_state *state = check_array(&c, WORDS, sizeof(uint32_t));
    if (bans && state) {
        bans[5] = WHISPER_BANNED;
        bans[6] = WHISPER_BANNED_FIRST;
        *state = (pick_state){END + 1, 0, PROMPT, how.timestamps, TIMES, TIMES + 51, how.temperature, 7, 0};
        state->tokens[1] = END + 2;
        const gpu_range memory[] = {check_memory(&c, NULL, PADDED * sizeof(float)),
                                    check_memory(&c, state, WORDS * 4ULL)};
        op_pick_speech(graph_external(&c.graph, TENSOR_U32, SHAPE(WORDS), memory[1]),
                       graph_external(&c.graph, TENSOR_F32, SHAPE(PADDED), memory[0]),
                       check_floats(&c, bans, SHAPE(PADDED)), VOCABULARY,
                       (speech_tokens){.end = END, .no_timestamps = TIMES - 1, .first_timestamp = TIMES});
        for (uint32_t step = 0; step < STEPS && check_is_fine(&c); step++)
            if (!step_is_right(&c, memory, bans, how, step, &logprob))
                (void)GRAPH_FAIL(&c.graph, GNL_ERROR_DEVICE, "step %u picked a wrong token", step);
    }
    check_end(suite, &c, "pick_speech %s timestamps, at temperature %g", how.timestamps ? "with" : "without",
              how.temperature);
}

void check_speech(check_suite *suite) {
    pick(suite, (speech_case){true, 0});
    pick(suite, (speech_case){false, 0});
    pick(suite, (speech_case){true, 1});
}
