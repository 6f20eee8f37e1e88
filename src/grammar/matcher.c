#include "grammar/matcher.h"

#include "base/numbers.h"
#include "grammar/states.h"
#include "grammar/token_index.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

enum { KEPT_MASKS = 16, MAX_MEASURED_TEXTS = 16 };
// A mask that took fewer steps is not worth keeping. Past the limit, only tokens of one byte get new states.
enum { CHEAP_MASK_WORK = 4000, MAX_MASK_WORK = 1 << 20 };

struct matcher {
    const token_index *index;
    states states;
    uint32_t state;
    uint32_t mask_states[KEPT_MASKS]; // STATE_UNKNOWN where none is kept
    uint32_t next_mask;
    uint32_t masks[]; // [KEPT_MASKS][the index's words]
};

matcher *matcher_create(const grammar *g, const token_index *index, int32_t previous, gnl_error *error) {
    matcher *m = calloc(1, sizeof *m + (size_t)index->words * KEPT_MASKS * sizeof *m->masks);
    if (m) {
        m->index = index;
        m->states.g = g;
        m->state = states_begin(&m->states, tokenizer_spaces_after(index->tokenizer, previous));
    }
    if ((m && !m->states.failed) || FAIL_MEMORY(error))
        return m;
    matcher_free(m);
    return NULL;
}

void matcher_free(matcher *m) {
    if (m)
        states_free(&m->states);
    free(m);
}

bool matcher_is_complete(const matcher *m) {
    return !m->states.failed && states_view(&m->states, m->state).flags & STATE_IS_COMPLETE;
}

bool matcher_can_continue(const matcher *m) {
    return m->states.failed || states_view(&m->states, m->state).count;
}

static bool tidy(matcher *m, gnl_error *error) {
    if (!m->states.failed && states_tidy(&m->states, &m->state))
        memset(m->mask_states, 0, sizeof m->mask_states);
    m->states.work = 0;
    return !m->states.failed || FAIL_MEMORY(error);
}

// Returns how many nodes it allowed.
static uint32_t allow_trie(matcher *m, const trie *tokens, uint32_t *mask) {
    states *s = &m->states;
    const trie_node *nodes = tokens->nodes;
    uint32_t count = tokens->count, allowed = 0;
    uint16_t path[MAX_TRIE_DEPTH + 1];
    path[0] = (uint16_t)m->state;
    for (uint32_t at = 0; at < count;) {
        trie_node node = nodes[at];
        uint32_t state = s->next[path[node.depth]][node.byte];
        if (state == STATE_UNKNOWN && (!node.depth || s->work < MAX_MASK_WORK))
            state = states_follow(s, path[node.depth], node.byte);
        if (state <= STATE_DEAD) {
            at = node.after;
            continue;
        }
        path[node.depth + 1] = (uint16_t)state;
        mask_allow(mask, node.token);
        allowed++;
        at++;
    }
    return allowed;
}

// The length up to which all plain tokens are allowed. `settled` tells that no other plain token is.
static uint32_t plain_length(const matcher *m, bool *settled) {
    state_view now = states_view(&m->states, m->state);
    *settled = !(now.flags & STATE_DROPS_SPACE);
    uint32_t count = *settled ? now.count : 0, longest = 0, measured = 0;
    const frame *last = NULL;
    for (uint32_t i = 0; i < count && longest < MAX_PLAIN_LENGTH; i++) {
        const frame *thread = states_frame(&m->states, now.threads[i]);
        const rule *r = &m->states.g->rules[thread->rule];
        // The branches of a union are often at the same place in the same kind of string.
        if (last && last->rule == thread->rule && !memcmp(&last->cursor, &thread->cursor, sizeof last->cursor))
            continue;
        last = thread;
        bool exact = false;
        // A single quote counts as plain.
        if (r->kind == RULE_TEXT && r->quoting != QUOTING_PYTHON_SINGLE && measured++ < MAX_MEASURED_TEXTS) {
            uint32_t length = cursor_plain_length(r->automaton, &thread->cursor, &exact);
            // A key that has room to grow is no repeat yet.
            length -= r->key && length;
            exact &= !r->key;
            longest = MAX(longest, MIN(length, MAX_PLAIN_LENGTH));
        }
        // A token may run on from a text with no quote into what follows it.
        *settled &= r->kind == RULE_TOKEN || (exact && r->quoting);
    }
    *settled |= longest == MAX_PLAIN_LENGTH;
    return longest;
}

// Returns the work that it took.
static uint64_t fill_mask(matcher *m, uint32_t *mask) {
    const token_index *index = m->index;
    bool settled;
    uint32_t length = plain_length(m, &settled);
    memcpy(mask, index->plain_up_to + (size_t)length * index->words, index->words * sizeof *mask);
    uint64_t work = allow_trie(m, &index->others, mask);
    work += settled ? 0 : allow_trie(m, &index->plain, mask);
    state_view now = states_view(&m->states, m->state);
    for (uint32_t i = 0; i < now.count; i++) {
        const rule *r = &m->states.g->rules[states_frame(&m->states, now.threads[i])->rule];
        if (r->kind == RULE_TOKEN)
            mask_allow(mask, MIN((uint32_t)r->token, index->size));
    }
    for (uint32_t i = 0; now.flags & STATE_IS_COMPLETE && i < index->words; i++)
        mask[i] |= index->ends[i];
    mask[index->size / 32] &= ~(1U << index->size % 32);
    return work + m->states.work;
}

const uint32_t *matcher_mask(matcher *m, gnl_error *error) {
    if (!tidy(m, error))
        return NULL;
    size_t words = m->index->words;
    for (size_t i = 0; i < KEPT_MASKS; i++)
        if (m->mask_states[i] == m->state)
            return m->masks + i * words;
    uint32_t *mask = m->masks + m->next_mask * words, any = 0;
    m->mask_states[m->next_mask] = STATE_UNKNOWN;
    uint64_t work = fill_mask(m, mask);
    for (size_t i = 0; i < words && !any; i++)
        any = mask[i];
    if (m->states.failed && !FAIL_MEMORY(error))
        return NULL;
    if (!any) {
        error_set(error, GNL_ERROR_UNSUPPORTED, "the model has no token for what must come next; use another model");
        return NULL;
    }
    if (work > CHEAP_MASK_WORK) {
        m->mask_states[m->next_mask] = m->state;
        m->next_mask = (m->next_mask + 1) % KEPT_MASKS;
    }
    return mask;
}

static uint32_t follow_bytes(matcher *m, span bytes) {
    uint32_t state = m->state;
    for (size_t i = 0; i < bytes.length && state != STATE_DEAD; i++)
        state = states_take(&m->states, state, (uint8_t)bytes.data[i]);
    return state;
}

static uint32_t follow_token(matcher *m, int32_t token) {
    const gnl_tokenizer *tokenizer = m->index->tokenizer;
    if ((uint32_t)token >= m->index->size)
        return STATE_DEAD;
    uint32_t state = states_follow(&m->states, m->state, FIRST_TOKEN_SYMBOL + (uint32_t)token);
    if (state != STATE_DEAD)
        return *gnl_token_bytes(tokenizer, token, NULL) ? states_keep_space(&m->states, state) : state;
    if (tokenizer_ends_reply(tokenizer, token) && matcher_is_complete(m))
        return STATE_ENDED;
    span bytes = token_index_bytes(m->index, token);
    return bytes.length ? follow_bytes(m, bytes) : STATE_DEAD;
}

static bool move_to(matcher *m, uint32_t state, gnl_error *error) {
    if (m->states.failed)
        return FAIL_MEMORY(error);
    if (state == STATE_DEAD)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the reply does not fit its format here; sample under the mask");
    m->state = state;
    return true;
}

bool matcher_accept(matcher *m, int32_t token, gnl_error *error) {
    return tidy(m, error) && move_to(m, follow_token(m, token), error);
}

bool matcher_accept_bytes(matcher *m, span bytes, gnl_error *error) {
    // A long text can pass through more states than fit at once, so it goes in pieces.
    bool ok = true;
    for (size_t at = 0; ok && at < bytes.length; at += MAX_TRIE_DEPTH) {
        span piece = {bytes.data + at, MIN(bytes.length - at, MAX_TRIE_DEPTH)};
        ok = tidy(m, error) && move_to(m, follow_bytes(m, piece), error);
    }
    return ok;
}
