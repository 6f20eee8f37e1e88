// Flash attention on tensor cores. A workgroup takes one head of a tile of queries, and walks the keys that they see,
// $KEYS at a time. Threads cannot read a matrix's elements, so scores pass through shared memory:
//
//     queries x keys -> spilled scores -> $MEMBERS threads for each query -> staged weights x values -> sums
//
//                       keys of a step    columns of the head
//     $LEFTS matrices   team 0 | team 1   team 0 | team 1        $ACROSS teams share their queries, and keep
//     $LEFTS matrices   team 2 | team 3   team 2 | team 3        them and their sums in registers.
//
// With $SPLITS, as many workgroups share the keys, and write what ops/attention_decode.wgsl does.
//
// It takes the operands that ops/attention_step.wgsl lists, with keys and values as halves.
#include ops/tensor_cores/size_bits.wgsl
#let TILE = TEAMS / ACROSS * LEFTS * M
#let OWN_KEYS = KEYS / N / ACROSS
#let OWN_COLUMNS = HEAD_SIZE / N / ACROSS
#let MEMBERS = THREADS / TILE
#let CHUNKS = HEAD_SIZE / 8
#let LOADS = ceil_div(KEYS * CHUNKS, THREADS)
#let OWN_QUADS = KEYS / 4 / MEMBERS
// Odd strides spread rows over the banks.
#let STRIDE = CHUNKS + 1
#let SCORE_STRIDE = KEYS / 4 + 1
#let WEIGHT_STRIDE = KEYS / 8 + 1
#let VALUES = KEYS * STRIDE
#let WEIGHTS = VALUES + KEYS * STRIDE
// The queries pass through in this many rounds.
#let QUERY_ROUNDS = 1 + (TILE * STRIDE > WEIGHTS + TILE * WEIGHT_STRIDE)
#let ROUND_QUERIES = TILE / QUERY_ROUNDS

// First the queries. Then keys, values and weights.
var<workgroup> staged: $halves(${max(WEIGHTS + TILE * WEIGHT_STRIDE, ROUND_QUERIES * STRIDE)});
var<workgroup> spilled: $floats(${TILE * SCORE_STRIDE});
// The last step at which some query's sums had to fade.
var<workgroup> fading_step: atomic<u32>;

// Fading the sums is slow, so a query's `top` stays until a score passes it by SLACK. A weight at the top is 2^LIFT,
// which keeps small weights from vanishing in f16.
const SLACK = 8.0;
const LIFT = 7.0;

#for i in LOADS
var<private> key$i: vec4u;
var<private> value$i: vec4u;
#end

// The row and column of a thread's i-th chunk. Rows past `last` hold stale data, and are not read.
fn chunk_place(i: u32, head: u32, first_key: u32, last: u32) -> vec2u {
    let chunk = i * $THREADS + thread;
    let row = places_of(vec4u(min(first_key + chunk / $CHUNKS, last))).x;
    return vec2u(row, head / $HEADS_PER_KEY * $HEAD_SIZE + chunk % $CHUNKS * 8);
}

fn fetch_keys(head: u32, first_key: u32, last: u32) {
    #for i in LOADS
    let place$i = chunk_place($i, head, first_key, last);
    key$i = key_chunk(place$i.x, place$i.y);
    #end
}

fn fetch_values(head: u32, first_key: u32, last: u32) {
    #for i in LOADS
    let place$i = chunk_place($i, head, first_key, last);
    value$i = value_chunk(place$i.x, place$i.y);
    #end
}

fn stage(start: u32, i: u32, chunk: vec4u) {
    let index = i * $THREADS + thread;
    if (${KEYS * CHUNKS % THREADS} == 0 || index < ${KEYS * CHUNKS}) {
        #if BYTE_CACHE
        // As large as an f16 cache would hold them.
        let most = vec4f(65504);
        let halves = to_halves(clamp(chunk_four0(chunk), -most, most), clamp(chunk_four1(chunk), -most, most));
        #else
        let halves = chunk;
        #end
        stage_chunk(start + index / $CHUNKS * $STRIDE + index % $CHUNKS, halves);
    }
}

fn query_quad(row: u32, head: u32, chunk: u32, half: u32) -> vec4f {
    return $query_four(min(row, $LAST_QUERY), head * $HEAD_SIZE + chunk * 8 + half * 4);
}

// What scales a query down from the range of f16 to its own.
fn query_unit(row: u32, head: u32, lanes: u32) -> f32 {
    var size = 0u;
    for (var chunk = thread % $MEMBERS; chunk < $CHUNKS; chunk += $MEMBERS) {
        size = max(size, max(size_of(query_quad(row, head, chunk, 0)), size_of(query_quad(row, head, chunk, 1))));
    }
    return bitcast<f32>(query_size(size, lanes)) / 32768;
}

fn stage_query(row: u32, head: u32, unit: f32) {
    let scale = 1 / max(unit, 1e-36);
    for (var chunk = thread % $MEMBERS; chunk < $CHUNKS; chunk += $MEMBERS) {
        let halves = to_halves(query_quad(row, head, chunk, 0) * scale, query_quad(row, head, chunk, 1) * scale);
        stage_chunk(thread / $MEMBERS % $ROUND_QUERIES * $STRIDE + chunk, halves);
    }
}

fn run(group: u32, lanes: u32) {
    let head = group % $HEADS;
    let split = group / $HEADS % $SPLITS;
    let tile_row = group / $GROUPS_PER_TILE * $TILE;
    choose_sequence(0);
    let all = $tile_keys(head, tile_row, $TILE);
    let share = (all.y - min(all.x, all.y) + ${SPLITS * KEYS - 1}) / ${SPLITS * KEYS} * $KEYS;
    let seen = min(vec2u(min(all.x, all.y)) + vec2u(split, split + 1) * share, vec2u(all.y));
    let team = min(team_of(lanes), ${TEAMS - 1});
    let row = tile_row + thread / $MEMBERS;
    let bounds = $keys_seen(head, min(row, $LAST_QUERY));
    let end = min(end_of(bounds), seen.y);
    let first = max(first_of(bounds), seen.x);
    let down = team / $ACROSS;
    let across = team % $ACROSS;
    let team_scores = down * ${LEFTS * M * SCORE_STRIDE} + across * ${OWN_KEYS * N / 4};
    let own_scores = thread / $MEMBERS * $SCORE_STRIDE + thread % $MEMBERS * $OWN_QUADS;
    let own_weights = $WEIGHTS + thread / $MEMBERS * $WEIGHT_STRIDE + thread % $MEMBERS * ${OWN_QUADS / 2};

    if (seen.x < seen.y) {
        fetch_keys(head, seen.x, seen.y - 1);
    }
    if (thread == 0) {
        atomicStore(&fading_step, 0xffffffff);
    }
    #for l in LEFTS
    #for d in HEAD_SIZE / K
    var query${l}_$d = Left();
    #end
    #for c in OWN_COLUMNS
    var sums${l}_$c = Sums();
    #end
    #end
    let unit = query_unit(row, head, lanes);
    let scale = unit * bitcast<f32>(${SCALE}u);
    for (var round = 0u; round < $QUERY_ROUNDS; round++) {
        workgroupBarrier();
        if (thread / ${MEMBERS * ROUND_QUERIES} == round) {
            stage_query(row, head, unit);
        }
        workgroupBarrier();
        if (down / ${TEAMS / ACROSS / QUERY_ROUNDS} == round) {
            #for l in LEFTS
            #for d in HEAD_SIZE / K
            query${l}_$d = $load_left((down % ${TEAMS / ACROSS / QUERY_ROUNDS} * $LEFTS + $l) * ${M * STRIDE} + ${d * K / 8}, $STRIDE);
            #end
            #end
        }
    }
    var top = MASKED / 2; // so that masked scores weigh nothing
    var total = 0.0;
    #if SINKS
    if (split == 0) {
        top = $sink_score(head);
        total = exp2(LIFT) / $MEMBERS;
    }
    #end

    workgroupBarrier();
    if (seen.x < seen.y) {
        #for i in LOADS
        stage(0, $i, key$i);
        #end
        fetch_keys(head, seen.x + $KEYS, seen.y - 1);
        fetch_values(head, seen.x, seen.y - 1);
    }
    for (var place = $VALUES + thread; place < ${WEIGHTS + TILE * WEIGHT_STRIDE}; place += $THREADS) {
        stage_chunk(place, vec4u());
    }
    workgroupBarrier();
    // A step scores its own keys, and weighs the values of the step before, which start as zeros.
    for (var key = seen.x; seen.x < seen.y; key += $KEYS) {
        if (multiplies(lanes)) {
            #for i in LEFTS * OWN_KEYS
            var scores$i = Sums();
            #end
            #for d in HEAD_SIZE / K
            #for w in OWN_KEYS
            let keys${d}_$w = $load_right_turned((across * $OWN_KEYS + $w) * ${N * STRIDE} + ${d * K / 8}, $STRIDE);
            #for l in LEFTS
            scores${l * OWN_KEYS + w} = $multiply_add(query${l}_$d, keys${d}_$w, scores${l * OWN_KEYS + w});
            #end
            #end
            #end
            #for i in LEFTS * OWN_KEYS
            $spill(team_scores + ${i / OWN_KEYS * M * SCORE_STRIDE + i % OWN_KEYS * N / 4}, $SCORE_STRIDE, scores$i);
            #end
            for (var part = 0u; part < ${KEYS / K}; part++) {
                #for l in LEFTS
                let weights$l = $load_left($WEIGHTS + (down * $LEFTS + $l) * ${M * WEIGHT_STRIDE} + part * ${K / 8}, $WEIGHT_STRIDE);
                #end
                #for c in OWN_COLUMNS
                // A team has its share of each $KEYS columns.
                let values$c = $load_right($VALUES + part * ${K * STRIDE} + (${c / OWN_KEYS * KEYS / N + c % OWN_KEYS} + across * $OWN_KEYS) * ${N / 8}, $STRIDE);
                #for l in LEFTS
                sums${l}_$c = $multiply_add(weights$l, values$c, sums${l}_$c);
                #end
                #end
            }
        }
        if (key >= seen.y) {
            break;
        }
        workgroupBarrier();
        #for i in LOADS
        stage(0, $i, key$i);
        stage($VALUES, $i, value$i);
        #end
        if (key + $KEYS < seen.y) {
            fetch_keys(head, key + ${2 * KEYS}, seen.y - 1);
            fetch_values(head, key + $KEYS, seen.y - 1);
        }

        #for j in OWN_QUADS
        var scores$j = spilled_quad(own_scores + $j) * scale;
        #end
        #if ADJUSTS_SCORES
        #for j in OWN_QUADS
        scores$j = adjust_scores(scores$j, head, row, bounds, key + thread % $MEMBERS * ${4 * OWN_QUADS} + ${4 * j});
        #end
        #end
        if (key < first || key + $KEYS > end) {
            #for j in OWN_QUADS
            let keys$j = key + thread % $MEMBERS * ${4 * OWN_QUADS} + ${4 * j} + vec4u(0, 1, 2, 3);
            scores$j = select(vec4f(MASKED), scores$j, (keys$j >= vec4u(first)) & (keys$j < vec4u(end)));
            #end
        }
        var highest = vec4f(MASKED);
        #for j in OWN_QUADS
        highest = max(highest, scores$j);
        #end
        let new_top = query_max(max(max(highest.x, highest.y), max(highest.z, highest.w)), lanes);
        var fade = 1.0;
        if (new_top > top + SLACK) {
            fade = exp2(top - new_top);
            if (key > first) {
                atomicStore(&fading_step, key);
            }
            top = new_top;
        }
        var added = vec4f();
        #for j in OWN_QUADS
        let weights$j = exp2(scores$j - top + LIFT);
        added += weights$j;
        #if j % 2
        stage_chunk(own_weights + ${j / 2}, to_halves(weights${j - 1}, weights$j));
        #end
        #end
        total = total * fade + dot(added, vec4f(1));

        if (workgroupUniformLoad(&fading_step) == key) {
            #for part in ceil_div(HEAD_SIZE, KEYS)
            #let COUNT = min(OWN_KEYS, OWN_COLUMNS - part * OWN_KEYS)
            if (multiplies(lanes)) {
                #for i in LEFTS * COUNT
                $spill(team_scores + ${i / COUNT * M * SCORE_STRIDE + i % COUNT * N / 4}, $SCORE_STRIDE, sums${i / COUNT}_${part * OWN_KEYS + i % COUNT});
                #end
            }
            workgroupBarrier();
            for (var at = own_scores; at < own_scores + $OWN_QUADS; at++) {
                set_spilled_quad(at, spilled_quad(at) * fade);
            }
            workgroupBarrier();
            if (multiplies(lanes)) {
                #for i in LEFTS * COUNT
                sums${i / COUNT}_${part * OWN_KEYS + i % COUNT} = $load_sums(team_scores + ${i / COUNT * M * SCORE_STRIDE + i % COUNT * N / 4}, $SCORE_STRIDE);
                #end
            }
            workgroupBarrier();
            #end
        }
    }

    total = query_sum(total, lanes);
    #if SPLITS > 1
    let start = (head * $SPLITS + split) * ${HEAD_SIZE + 4};
    if (row < $QUERY_ROWS && thread % $MEMBERS == 0) {
        out_store(row, start + $HEAD_SIZE, vec4f(top, total, 0, 0));
    }
    #end
    #for part in ceil_div(HEAD_SIZE, KEYS)
    #let COUNT = min(OWN_KEYS, OWN_COLUMNS - part * OWN_KEYS)
    workgroupBarrier();
    if (multiplies(lanes)) {
        #for i in LEFTS * COUNT
        $spill(team_scores + ${i / COUNT * M * SCORE_STRIDE + i % COUNT * N / 4}, $SCORE_STRIDE, sums${i / COUNT}_${part * OWN_KEYS + i % COUNT});
        #end
    }
    workgroupBarrier();
    for (var quad = thread % $MEMBERS; quad < ${COUNT * ACROSS * N / 4}; quad += $MEMBERS) {
        let sum = spilled_quad(thread / $MEMBERS * $SCORE_STRIDE + quad);
        #if SPLITS == 1
        $put_results(row, head * $HEAD_SIZE + ${part * KEYS} + quad * 4, true, sum * (1 / max(total, 1e-30)));
        #else
        if (row < $QUERY_ROWS) {
            out_store(row, start + ${part * KEYS} + quad * 4, sum);
        }
        #end
    }
    #end
}
