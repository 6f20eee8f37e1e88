// Applies the repeat penalty, and ranks four logits per thread.
fn penalize(logits: vec4f, first: u32, penalty: f32) -> vec4f {
    var repeated = vec4(false);
    for (var i = 0u; i < $RECENT; i++) {
        repeated |= vec4u(state_word(STATE_RECENT + i) - first) == vec4u(0, 1, 2, 3);
    }
    return select(logits, select(logits / penalty, logits * penalty, logits < vec4f()), repeated);
}

fn run(group: u32, lanes: u32) {
    let first = (group * $THREADS + thread) * 4;
    let penalty = read_settings().penalty;
    var logits = logits_load(0, first);
    if (penalty != 1) {
        logits = penalize(logits, first, penalty);
    }
    var top = 0u;
    #for j in 4
    let rank$j = select(0, rank_of(logits[$j]), first + $j < $VOCABULARY);
    top = max(top, rank$j);
    #end
    top = chunk_max(top, lanes);
    if (first < CHUNK_TOPS) {
        #for j in 4
        ranks_set(first + $j, rank$j);
        #end
        if (first % $CHUNK == 0) {
            ranks_set(CHUNK_TOPS + first / $CHUNK, top);
        }
    }
}
