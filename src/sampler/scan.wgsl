// Applies the biases, the penalties and the mask, and ranks four logits per thread.
fn penalize(logits: vec4f, state: u32, first: u32, penalty: f32) -> vec4f {
    var repeated = vec4(false);
    for (var i = 0u; i < $RECENT; i++) {
        repeated |= vec4u(state_word(state + STATE_RECENT + i) - first) == vec4u(0, 1, 2, 3);
    }
    return select(logits, select(logits / penalty, logits * penalty, logits < vec4f()), repeated);
}

fn run(group: u32, lanes: u32) {
    let row = group / $GROUPS_PER_TILE;
    let first = (group % $GROUPS_PER_TILE * $THREADS + thread) * 4;
    let within = min(first, CHUNK_TOPS - 4);
    var logits = logits_load(row, first);
    let slot = slot_of(row);
    let settings = read_settings(slot);
    let state = slot * $STATE_WORDS;
    if (settings.penalty != 1) {
        logits = penalize(logits, state, first, settings.penalty);
    }
    if (settings.adjusted) {
        logits += bitcast<vec4f>(state_vec4((state + STATE_ADJUSTMENTS + within) / 4));
    }
    var allowed = 15u;
    if (settings.masked) {
        allowed = settings_word(slot * $SETTINGS_WORDS + SETTINGS_MASK + within / 32) >> (within % 32);
    }
    var top = 0u;
    #for j in 4
    let rank$j = select(0, rank_of(logits[$j]), first + $j < $VOCABULARY && (allowed & ${1 << j}) != 0);
    top = max(top, rank$j);
    #end
    top = chunk_max(top, lanes);
    if (first < CHUNK_TOPS) {
        let ranks = row * $RANK_WORDS;
        #for j in 4
        ranks_set(ranks + first + $j, rank$j);
        #end
        if (first % $CHUNK == 0) {
            ranks_set(ranks + CHUNK_TOPS + first / $CHUNK, top);
        }
    }
}
