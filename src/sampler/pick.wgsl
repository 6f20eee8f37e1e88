// A workgroup picks a row's token. It lists the candidates above a cheap bound, finds the exact top-k and top-p
// thresholds among them by radix selection, and takes the best one after Gumbel noise. Sums are integers and noise
// depends on the token alone, so the order of the list does not matter.

// Tokens this many temperatures below the top have a chance under 1e-10 each.
const TAIL = -23.0;
// `lists` holds the chunks to visit, then a token and its rank for each candidate.
const CANDIDATES = $CHUNKS;

var<workgroup> thread_tops: array<u32, $THREADS>;
var<workgroup> top_rank: atomic<u32>;
var<workgroup> kth_bound: atomic<u32>;
var<workgroup> chunk_count: atomic<u32>;
var<workgroup> candidate_count: atomic<u32>;
var<workgroup> masses: array<atomic<u32>, 2>;
var<workgroup> bins: array<atomic<u32>, 256>;
var<workgroup> coarse_bins: array<atomic<u32>, 16>;
var<workgroup> found: vec2u; // a rank's leading bits, and the weight still wanted among ranks that start with them
var<workgroup> best_score: atomic<u32>;
var<workgroup> best_token: atomic<u32>; // inverted, so that ties go to the lowest

var<private> top: f32;
var<private> temperature: f32;
var<private> count: u32;
var<private> ranks: u32; // where the row starts in each
var<private> lists: u32;

fn candidate_rank(i: u32) -> u32 {
    return lists_word(lists + CANDIDATES + 2 * i + 1);
}

fn log_chance(rank: u32) -> f32 {
    return (value_of(rank) - top) / max(temperature, 1e-6);
}

// At least k ranks are as high as the k-th highest of the threads' tops.
fn bound_top_k(own_top: u32, k: u32) -> u32 {
    var as_high = 0u;
    for (var i = 0u; i < $THREADS; i += 16) {
        #for j in 16
        as_high += u32(thread_tops[i + $j] >= own_top);
        #end
    }
    if (as_high >= k) {
        atomicMax(&kth_bound, own_top);
    }
    workgroupBarrier();
    return atomicLoad(&kth_bound);
}

fn list_candidates(least: u32) {
    for (var chunk = thread; chunk < $CHUNKS; chunk += $THREADS) {
        if (ranks_word(ranks + CHUNK_TOPS + chunk) >= least) {
            lists_set(lists + atomicAdd(&chunk_count, 1), chunk);
        }
    }
    storageBarrier();
    workgroupBarrier();
    let quads = atomicLoad(&chunk_count) * ${CHUNK / 4};
    for (var i = thread; i < quads; i += $THREADS) {
        let quad = lists_word(lists + i / ${CHUNK / 4}) * ${CHUNK / 4} + i % ${CHUNK / 4};
        let four = ranks_vec4(ranks / 4 + quad);
        #for j in 4
        if (four[$j] >= least) {
            let at = lists + CANDIDATES + 2 * atomicAdd(&candidate_count, 1);
            lists_set(at, quad * 4 + $j);
            lists_set(at + 1, four[$j]);
        }
        #end
    }
    storageBarrier();
    workgroupBarrier();
    count = atomicLoad(&candidate_count);
}

// A candidate's chance in fixed point, rounded up. A `scale` of 0 counts each as 1.
fn weight_of(rank: u32, scale: f32) -> u32 {
    return max(u32(ceil(exp(log_chance(rank)) * scale)), 1);
}

fn total_weight(slot: u32, least: u32, scale: f32) -> u32 {
    var sum = 0u;
    for (var i = thread; i < count; i += $THREADS) {
        let rank = candidate_rank(i);
        sum += select(0, weight_of(rank, scale), rank >= least);
    }
    if (sum > 0) {
        atomicAdd(&masses[slot], sum);
    }
    workgroupBarrier();
    return atomicLoad(&masses[slot]);
}

fn weight_above(bin: u32) -> u32 {
    var sum = 0u;
    #for j in 16
    sum += select(0, atomicLoad(&coarse_bins[$j]), $j > bin / 16);
    sum += select(0, atomicLoad(&bins[bin / 16 * 16 + $j]), $j > bin % 16);
    #end
    return sum;
}

// The highest rank at and above which the candidates from `least` up weigh `wanted`, which their total reaches.
fn threshold(least: u32, scale: f32, wanted: u32) -> u32 {
    var known = vec2u(0, wanted);
    for (var shift = 24u; shift < 32; shift -= 8) {
        for (var bin = thread; bin < 256; bin += $THREADS) {
            atomicStore(&bins[bin], 0);
        }
        if (thread < 16) {
            atomicStore(&coarse_bins[thread], 0);
        }
        workgroupBarrier();
        for (var i = thread; i < count; i += $THREADS) {
            let rank = candidate_rank(i);
            if (rank >= least && (rank >> shift) >> 8 == known.x) {
                let weight = weight_of(rank, scale);
                atomicAdd(&bins[(rank >> shift) % 256], weight);
                atomicAdd(&coarse_bins[(rank >> shift) % 256 / 16], weight);
            }
        }
        workgroupBarrier();
        for (var bin = thread; bin < 256; bin += $THREADS) {
            let own = atomicLoad(&bins[bin]);
            if (own > 0) {
                let above = weight_above(bin);
                if (above < known.y && above + own >= known.y) {
                    found = vec2u(known.x * 256 + bin, known.y - above);
                }
            }
        }
        workgroupBarrier();
        known = found;
    }
    return known.x;
}

fn mix_bits(seed: u32) -> u32 {
    var x = seed;
    x = (x ^ (x >> 16)) * 0x85ebca6b;
    x = (x ^ (x >> 13)) * 0xc2b2ae35;
    return x ^ (x >> 16);
}

// The logarithm of an exponential variate. Small values decide the draw, so they get a series of their own.
fn log_exponential(bits: u32) -> f32 {
    let u = min((f32(bits) + 0.5) / 4294967296.0, 0.9999999);
    return log(select(-log(1 - u), u * (1 + u * (0.5 + u / 3)), u < 0.01));
}

fn draw(least: u32, seed: vec2u, position: u32) -> u32 {
    let stream = mix_bits(mix_bits(seed.x + 0x9e3779b9) ^ mix_bits(position + mix_bits(seed.y)));
    let salt = mix_bits(stream + seed.x + position);
    var own = vec2u(); // score and inverted token
    for (var i = thread; i < count; i += $THREADS) {
        let token = lists_word(lists + CANDIDATES + 2 * i);
        let rank = candidate_rank(i);
        let noise = select(log_exponential(mix_bits(mix_bits(token ^ stream) + salt)), 0, temperature == 0);
        let score = select(0, rank_of(log_chance(rank) - noise), rank >= least);
        if (score > own.x || (score == own.x && ~token > own.y)) {
            own = vec2u(score, ~token);
        }
    }
    if (own.x > 0) {
        atomicMax(&best_score, own.x);
    }
    workgroupBarrier();
    if (own.x == atomicLoad(&best_score)) {
        atomicMax(&best_token, own.y);
    }
    workgroupBarrier();
    return min(~atomicLoad(&best_token), ${VOCABULARY - 1});
}

// wgpu-native does not zero workgroup memory.
fn clear_counters() {
    if (thread == 0) {
        atomicStore(&top_rank, 0);
        atomicStore(&kth_bound, 0);
        atomicStore(&chunk_count, 0);
        atomicStore(&candidate_count, 0);
        atomicStore(&masses[0], 0);
        atomicStore(&masses[1], 0);
        atomicStore(&best_score, 0);
        atomicStore(&best_token, 0);
        found = vec2u();
    }
    workgroupBarrier();
}

fn remember(state: u32, settings: Settings, token: u32, position: u32) {
    state_set(state + STATE_TOKEN, token);
    state_set(state + STATE_POSITION, position);
    state_set(state + STATE_RECENT + position % $RECENT, token);
    if (settings.adjusted) {
        let seen = state_word(state + STATE_SEEN + token / 32);
        let bit = 1u << (token % 32);
        let penalty = settings.frequency + select(0, settings.presence, (seen & bit) == 0);
        let at = state + STATE_ADJUSTMENTS + token;
        state_set(at, bitcast<u32>(bitcast<f32>(state_word(at)) - penalty));
        state_set(state + STATE_SEEN + token / 32, seen | bit);
    }
}

fn run(row: u32, lanes: u32) {
    if (targets_word(row) == 0xffffffffu) {
        return;
    }
    clear_counters();
    ranks = row * $RANK_WORDS;
    lists = row * $LIST_WORDS;
    let settings = read_settings(slot_of(row));
    let state = slot_of(row) * $STATE_WORDS;
    let draft = targets_word(row) >> 16;
    let position = state_word(state + STATE_POSITION) + max(draft, 1);
    var own_top = 0u;
    for (var chunk = thread; chunk < $CHUNKS; chunk += $THREADS) {
        own_top = max(own_top, ranks_word(ranks + CHUNK_TOPS + chunk));
    }
    thread_tops[thread] = own_top;
    atomicMax(&top_rank, own_top);
    workgroupBarrier();
    let highest = atomicLoad(&top_rank);
    top = value_of(highest);
    temperature = settings.temperature;

    // Top-p counts the tokens that min-p drops.
    let likely = min(rank_of(top + temperature * max(settings.log_min_p, TAIL)), highest);
    var least = max(select(likely, min(rank_of(top + temperature * TAIL), highest), settings.top_p < 1), 1);
    if (settings.top_k > 0) {
        least = max(least, bound_top_k(own_top, settings.top_k));
    }
    list_candidates(least);
    if (settings.top_k > 0) {
        least = threshold(least, 0, min(settings.top_k, count));
    }
    if (settings.top_p < 1) {
        // A rough total first, to find the finest scale that cannot overflow.
        let rough = 2147483648.0 / f32(count);
        let scale = rough * (2147483648.0 / f32(total_weight(0, least, rough)));
        let total = total_weight(1, least, scale);
        least = threshold(least, scale, clamp(u32(f32(total) * settings.top_p), 1, total));
    }
    let token = draw(max(least, likely), settings.seed, position);

    storageBarrier();
    if (thread == 0) {
        results_set(row, select(0xffffffffu, token, highest < INFINITY_RANK && highest > ~INFINITY_RANK));
        if (draft == 0) {
            remember(state, settings, token, position);
        }
    }
}
