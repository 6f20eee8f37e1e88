// One workgroup scans the text that may come next, and the timestamps that may, and moves the state of pick.h on.
// A transcript reads: timestamp, text, timestamp; timestamp, text, timestamp; and so on, never going back in time.
const NONE = -1e30;

// What a thread has seen of a range of tokens.
struct Scan {
    top: f32,
    sum: f32, // of exp(logit - top)
    best_score: f32,
    best: u32,
}

var<private> temperature: f32;
var<private> noise_key: u32;
var<private> least_ban: f32;
var<private> also_banned: u32;

fn scrambled(numbers: vec4u) -> vec4u {
    var x = (numbers ^ (numbers >> vec4u(16))) * 0x7feb352du;
    x = (x ^ (x >> vec4u(15))) * 0x846ca68bu;
    return x ^ (x >> vec4u(16));
}

// With Gumbel's noise added, the highest score is a sample.
fn scores_of(logits: vec4f, tokens: vec4u) -> vec4f {
    if (temperature == 0) {
        return logits;
    }
    let chance = (vec4f(scrambled(scrambled(tokens) + noise_key) >> vec4u(9)) + 0.5) / 8388608;
    return logits - temperature * log(max(-log(chance), vec4f(1e-8)));
}

fn scan(first: u32, end: u32) -> Scan {
    var seen = Scan(NONE, 0, NONE, 0);
    for (var column = (first / 4 + thread) * 4; column < end; column += ${THREADS * 4}) {
        let tokens = column + vec4u(0, 1, 2, 3);
        let inside = (tokens >= vec4u(first)) & (tokens < vec4u(end)) & (tokens != vec4u(also_banned));
        let allowed = inside & (bans_load(0, column) < vec4f(least_ban));
        let logits = select(vec4f(NONE), logits_load(0, column), allowed);
        let top = max(max(max(logits.x, logits.y), max(logits.z, logits.w)), seen.top);
        seen.sum = seen.sum * exp(seen.top - top) + dot(select(vec4f(), exp(logits - top), allowed), vec4f(1));
        seen.top = top;
        let scores = scores_of(logits, tokens);
        #for i in 4
        if (allowed[$i] && scores[$i] > seen.best_score) {
            seen.best_score = scores[$i];
            seen.best = tokens[$i];
        }
        #end
    }
    return seen;
}

fn run(group: u32, lanes: u32) {
    let position = state_word($AT_POSITION) + 1;
    let last = state_word($AT_TOKEN);
    let prompt_length = state_word($AT_PROMPT_LENGTH);
    let given = position < prompt_length;
    let written = position - min(prompt_length, position);
    let has_rules = state_word($AT_TIMESTAMPS) != 0;
    let after_timestamp = written > 0 && last >= $FIRST_TIMESTAMP;
    let after_end = after_timestamp && written > 1 && state_word($AT_TOKENS + max(position, 2) - 2) < $FIRST_TIMESTAMP;
    temperature = bitcast<f32>(state_word($AT_TEMPERATURE));
    noise_key = scrambled(vec4u(state_word($AT_SEED) * 65536 + position)).x;
    least_ban = f32(select($BANNED_ALWAYS, $BANNED_FIRST, written == 0));
    also_banned = select(0xffffffffu, ${NO_TIMESTAMPS}u, has_rules);

    var text_range = vec2u(0, $VOCABULARY);
    var time_range = vec2u();
    if (has_rules) {
        text_range = vec2u(select(0u, ${END_OF_TEXT}u, after_end), select(${FIRST_TIMESTAMP}u, 0u, written == 0));
        // A segment may start when the one before ended, but must itself last a while.
        time_range.x = state_word($AT_EARLIEST) + u32(written > 0 && !after_end);
        time_range.y = select(state_word($AT_AFTER_LATEST), 0u, after_timestamp && !after_end);
    }
    let text = scan(text_range.x, text_range.y);
    let time = scan(time_range.x, time_range.y);
    let tops = all_tops(vec4f(text.top, time.top, text.best_score, time.best_score), lanes);
    let sums = all_sums(vec2f(text.sum, time.sum) * exp(vec2f(text.top, time.top) - tops.xy), lanes);
    let is_best = vec2f(text.best_score, time.best_score) == tops.zw;
    let picks = ~all_picks(select(vec2u(), ~vec2u(text.best, time.best), is_best), lanes);
    storageBarrier();
    if (thread != 0) {
        return;
    }

    // A timestamp comes when all of them together are likelier than any one other token.
    let time_total = tops.y + log(max(sums.y, 1e-30));
    let must_time = sums.y > 0 && time_total > tops.x;
    let top = max(tops.x, tops.y);
    let total = select(top + log(max(dot(sums, exp(tops.xy - top)), 1e-30)), time_total, must_time);
    var token = min(select(picks.x, picks.y, must_time || tops.w > tops.z), ${VOCABULARY - 1});
    if (given) {
        token = state_word($AT_TOKENS + position);
    } else if ((written > 0 && last == $END_OF_TEXT) || top <= NONE) {
        token = $END_OF_TEXT;
    } else {
        state_set($AT_LOGPROB, bitcast<u32>(bitcast<f32>(state_word($AT_LOGPROB)) + (logits_element(token) - total)));
        if (token >= $FIRST_TIMESTAMP) {
            state_set($AT_EARLIEST, token);
            state_set($AT_AFTER_LATEST, $VOCABULARY);
        }
    }
    state_set($AT_TOKEN, token);
    state_set($AT_POSITION, position);
    state_set($AT_TOKENS + position, token);
}
