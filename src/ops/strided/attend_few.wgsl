// Attention for a few queries. A workgroup takes one head of one query, and one of $SPLITS blocks of $THREADS keys.
// With several blocks it writes its unscaled sum of values, then a quad that starts with its top score and its total.
//
//     scores   4 keys | threads 0 to 3 share their columns |     values   key 0 | a thread to 8 columns |
//              4 keys | threads 4 to 7                     |              key 1 | the next threads      |
#include ops/strided/scores.wgsl
#let CHUNKS = VALUE_SIZE / 8
#let LANES = THREADS / CHUNKS

// Four parts of each key's score, and later the lanes' sums of values.
var<workgroup> parts: array<f32, ${4 * THREADS}>;
var<workgroup> weights: array<f32, $THREADS>;
var<workgroup> lane_sums: array<vec4f, ${2 * THREADS}>;

fn run(group: u32, lanes: u32) {
    let head = group % $HEADS;
    let split = group / $HEADS % $SPLITS;
    let row = group / $HEADS / $SPLITS;
    let at = vec3u(row % $QUERIES, head, row / $QUERIES);
    let first_key = split * $THREADS;
    let key_head = vec2u(head / $HEADS_PER_KEY, at.z);
    let added = mask_of(at, first_key + thread / 4 * 4)[thread % 4];

    // Four adjacent threads share four keys, so that they read adjacent memory.
    var dots = vec4f();
    #for c in min(ceil_div(KEY_SIZE, 32), 4)
    for (var round = 0u; round < ${ceil_div(KEY_SIZE - 32 * c, 128)}; round++) {
        let column = round * 128 + ${32 * c} + thread % 4 * 8;
        let query = queries_eight(queries_start(at), column);
        #for r in 4
        let key$r = keys_eight(keys_start(vec3u(min(first_key + thread / 4 * 4 + $r, $KEYS - 1), key_head)), column);
        dots[$r] += dot(key$r[0], query[0]) + dot(key$r[1], query[1]);
        #end
    }
    #end
    #for r in 4
    parts[${r * THREADS} + thread] = dots[$r];
    #end
    workgroupBarrier();
    let mine = thread % 4 * $THREADS + thread / 4 * 4;
    let score = score_of(vec4f(parts[mine] + parts[mine + 1] + parts[mine + 2] + parts[mine + 3]), vec4f(added)).x;
    let sink = select(LOWEST, sink_of(head), split == 0);
    let top = max(team_max(score, lanes), sink);
    weights[thread] = weight_of(score, top);
    let total = team_sum(weight_of(score, top), lanes) + weight_of(sink, top);
    workgroupBarrier();

    // A lane of threads spans a row of values.
    var sum = mat2x4f();
    for (var round = 0u; round < ${ceil_div(THREADS, 4 * LANES)}; round++) {
        #for r in 4
        {
            let key = (round * 4 + $r) * $LANES + thread / $CHUNKS;
            let start = values_start(vec3u(min(first_key + key, $KEYS - 1), key_head));
            sum += values_eight(start, thread % $CHUNKS * 8) * select(0, weights[key % $THREADS], key < $THREADS);
        }
        #end
    }
    lane_sums[2 * thread] = sum[0];
    lane_sums[2 * thread + 1] = sum[1];
    workgroupBarrier();

    let live = thread < ${2 * CHUNKS};
    var four = vec4f();
    for (var lane = 0u; lane < $LANES && live; lane++) {
        four += lane_sums[lane * ${2 * CHUNKS} + thread];
    }
    #if !SPLIT
    emit(row, head * $VALUE_SIZE + thread * 4, live, lanes, four * reciprocal_or_zero(total));
    #else
    let block = (row * $HEADS + head) * $SPLITS + split;
    if (live) {
        out_store(block, thread * 4, four);
    }
    if (thread == 0) {
        out_store(block, $VALUE_SIZE, vec4f(top, total, 0, 0));
    }
    #end
}
