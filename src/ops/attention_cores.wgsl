// Flash attention on tensor cores. A workgroup takes one head of a tile of queries, $M to a team, and walks the keys
// they see, $KEYS at a time. Threads cannot read a matrix's elements, so scores pass through shared memory, where a few
// members for each query turn them into weights.
#include ops/size_bits.wgsl
#let TILE = TEAMS * M
#let MEMBERS = THREADS / TILE
#let CHUNKS = HEAD_SIZE / 8
#let LOADS = ceil_div(KEYS * CHUNKS, THREADS)
#let OWN_CHUNKS = ceil_div(CHUNKS, MEMBERS)
#let OWN_QUADS = KEYS / 4 / MEMBERS
// Odd strides spread rows over the banks.
#let STRIDE = CHUNKS + 1
#let SCORE_STRIDE = KEYS / 4 + 1
#let WEIGHT_STRIDE = KEYS / 8 + 1
#let SCORES = KEYS * STRIDE
#let WEIGHTS = SCORES + TILE * SCORE_STRIDE

// First the queries. Then keys and values in turn, the scores, and the weights.
var<workgroup> staged: array<vec4u, ${max(WEIGHTS + TILE * WEIGHT_STRIDE, TILE * STRIDE)}>;
// The last step at which some query's sums had to fade.
var<workgroup> fading_step: atomic<u32>;

// Fading the sums is slow, so a query's `top` stays until a score passes it by SLACK. A weight at the top is 2^LIFT,
// which keeps small weights from vanishing in f16.
const SLACK = 8.0;
const LIFT = 7.0;

#for i in LOADS
var<private> chunk$i: vec4u;
#end

fn to_halves(low: vec4f, high: vec4f) -> vec4u {
    return vec4u(pack2x16float(low.xy), pack2x16float(low.zw), pack2x16float(high.xy), pack2x16float(high.zw));
}

// Rows past `last` hold stale data, and are not read.
fn fetch(values: bool, head: u32, first_key: u32, last: u32) {
    #for i in LOADS
    {
        let row = places_of(vec4u(min(first_key + (${i * THREADS} + thread) / $CHUNKS, last))).x;
        let column = head / $HEADS_PER_KEY * $HEAD_SIZE + (${i * THREADS} + thread) % $CHUNKS * 8;
        if (values) {
            chunk$i = value_chunk(row, column);
        } else {
            chunk$i = key_chunk(row, column);
        }
    }
    #end
}

fn stage() {
    #for i in LOADS
    if (${(i + 1) * THREADS} <= ${KEYS * CHUNKS} || ${i * THREADS} + thread < ${KEYS * CHUNKS}) {
        let place = (${i * THREADS} + thread) / $CHUNKS * $STRIDE + (${i * THREADS} + thread) % $CHUNKS;
        #if BYTE_CACHE
        // As large as an f16 cache would hold them.
        let most = vec4f(65504);
        staged[place] = to_halves(clamp(chunk_four0(chunk$i), -most, most), clamp(chunk_four1(chunk$i), -most, most));
        #else
        staged[place] = chunk$i;
        #end
    }
    #end
}

// Scales the query to fit f16, and returns what then makes scores of its products.
fn stage_query(row: u32, head: u32, lanes: u32) -> f32 {
    var size = 0u;
    #for c in OWN_CHUNKS
    let own$c = ${c * MEMBERS} + thread % $MEMBERS;
    #for half in 2
    let query${c}_$half = queries_load(row, head * $HEAD_SIZE + min(own$c, ${CHUNKS - 1}) * 8 + ${4 * half});
    size = max(size, size_of(query${c}_$half));
    #end
    #end
    let undo = bitcast<f32>(query_size(size, lanes)) / 32768;
    let scale = 1 / max(undo, 1e-36);
    #for c in OWN_CHUNKS
    if (own$c < $CHUNKS) {
        staged[thread / $MEMBERS * $STRIDE + own$c] = to_halves(query${c}_0 * scale, query${c}_1 * scale);
    }
    #end
    return undo * bitcast<f32>(${SCALE}u);
}

fn run(group: u32, lanes: u32) {
    let head = group % $HEADS;
    let tile_row = group / $HEADS * $TILE;
    choose_sequence(tile_row);
    let seen = keys_of_tile(tile_row, $TILE);
    let team = min(team_of(lanes), ${TEAMS - 1});
    let row = tile_row + thread / $MEMBERS;
    let position = positions_word(min(row, ${QUERY_ROWS - 1}));
    let end = end_of(position);
    let first = first_of(position);
    let team_scores = $SCORES + team * ${M * SCORE_STRIDE};
    let own_scores = $SCORES + thread / $MEMBERS * $SCORE_STRIDE + thread % $MEMBERS * $OWN_QUADS;
    let own_weights = $WEIGHTS + thread / $MEMBERS * $WEIGHT_STRIDE + thread % $MEMBERS * ${OWN_QUADS / 2};

    let scale = stage_query(min(row, ${QUERY_ROWS - 1}), head, lanes);
    if (thread == 0) {
        atomicStore(&fading_step, 0xffffffff);
    }
    workgroupBarrier();
    #for d in HEAD_SIZE / K
    let query$d = subgroupMatrixLoad<Left, row_major>(&staged, team * ${M * STRIDE} + ${d * K / 8}, ${STRIDE}u);
    #end
    #for c in HEAD_SIZE / N
    var sums$c = Sums();
    #end
    #if SINKS
    var top = sinks_element(head) * 1.44269504;
    var total = exp2(LIFT) / $MEMBERS;
    #else
    var top = MASKED;
    var total = 0.0;
    #end

    if (seen.x < seen.y) {
        fetch(false, head, seen.x, seen.y - 1);
    }
    for (var key = seen.x; key < seen.y; key += $KEYS) {
        workgroupBarrier();
        stage();
        fetch(true, head, key, seen.y - 1);
        workgroupBarrier();
        if (multiplies(lanes)) {
            for (var part = 0u; part < ${KEYS / N}; part++) {
                var scores = Sums();
                #for d in HEAD_SIZE / K
                scores = subgroupMatrixMultiplyAccumulate(
                    query$d, subgroupMatrixLoad<Right, col_major>(&staged, part * ${N * STRIDE} + ${d * K / 8}, ${STRIDE}u), scores);
                #end
                subgroupMatrixStore<row_major>(&staged, team_scores + part * ${N / 4}, scores, ${SCORE_STRIDE}u);
            }
        }
        workgroupBarrier();
        stage();
        fetch(false, head, key + $KEYS, seen.y - 1);

        var highest = vec4f(MASKED);
        #for j in OWN_QUADS
        let keys$j = key + thread % $MEMBERS * ${4 * OWN_QUADS} + ${4 * j} + vec4u(0, 1, 2, 3);
        let sees$j = (keys$j >= vec4u(first)) & (keys$j < vec4u(end));
        let scores$j = select(vec4f(MASKED), bitcast<vec4f>(staged[own_scores + $j]) * scale, sees$j);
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
        let weights$j = select(vec4f(), exp2(scores$j - top + LIFT), sees$j);
        added += weights$j;
        #if j % 2
        staged[own_weights + ${j / 2}] = to_halves(weights${j - 1}, weights$j);
        #end
        #end
        total = total * fade + dot(added, vec4f(1));

        if (workgroupUniformLoad(&fading_step) == key) {
            #for part in ceil_div(HEAD_SIZE, KEYS)
            #let COUNT = min(KEYS, HEAD_SIZE - part * KEYS) / N
            if (multiplies(lanes)) {
                #for c in COUNT
                subgroupMatrixStore<row_major>(&staged, team_scores + ${c * N / 4}, sums${part * KEYS / N + c}, ${SCORE_STRIDE}u);
                #end
            }
            workgroupBarrier();
            for (var at = own_scores; at < own_scores + $OWN_QUADS; at++) {
                staged[at] = bitcast<vec4u>(bitcast<vec4f>(staged[at]) * fade);
            }
            workgroupBarrier();
            if (multiplies(lanes)) {
                #for c in COUNT
                sums${part * KEYS / N + c} = subgroupMatrixLoad<Sums, row_major>(&staged, team_scores + ${c * N / 4}, ${SCORE_STRIDE}u);
                #end
            }
            workgroupBarrier();
            #end
        }

        if (multiplies(lanes)) {
            for (var part = 0u; part < ${KEYS / K}; part++) {
                let weights = subgroupMatrixLoad<Left, row_major>(&staged, $WEIGHTS + team * ${M * WEIGHT_STRIDE} + part * ${K / 8}, ${WEIGHT_STRIDE}u);
                #for c in HEAD_SIZE / N
                sums$c = subgroupMatrixMultiplyAccumulate(
                    weights, subgroupMatrixLoad<Right, row_major>(&staged, part * ${K * STRIDE} + ${c * N / 8}, ${STRIDE}u), sums$c);
                #end
            }
        }
    }

    let share = 1 / max(query_sum(total, lanes), 1e-30);
    #for part in ceil_div(HEAD_SIZE, KEYS)
    workgroupBarrier();
    if (multiplies(lanes)) {
        #for c in min(KEYS, HEAD_SIZE - part * KEYS) / N
        subgroupMatrixStore<row_major>(&staged, team_scores + ${c * N / 4}, sums${part * KEYS / N + c}, ${SCORE_STRIDE}u);
        #end
    }
    workgroupBarrier();
    for (var quad = thread % $MEMBERS; quad < ${min(KEYS, HEAD_SIZE - part * KEYS) / 4}; quad += $MEMBERS) {
        emit(row, head * $HEAD_SIZE + ${part * KEYS} + quad * 4, true, lanes,
            bitcast<vec4f>(staged[$SCORES + thread / $MEMBERS * $SCORE_STRIDE + quad]) * share);
    }
    #end
}
