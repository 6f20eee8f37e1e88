// Flash attention. A workgroup takes one head of a tile of queries, and walks the keys 64 at a time. A team of 16
// threads holds four queries: each member scores four keys, and sums every 16th quad of the values' columns.
// A vec4f of scores, tops or totals has a lane for each query.
//
//                      64 keys, in fours                 the values' columns, in quads
//     4 queries   | member 0 | 1 | ... | 15 |      | member 0 | 1 | ... | 15 | 0 | ...      team 0
//     4 queries   | member 0 | 1 | ... | 15 |      | member 0 | 1 | ... | 15 | 0 | ...      team 1
#include ops/strided/scores.wgsl
#let TEAMS = THREADS / 16
#let QUADS = ceil_div(VALUE_SIZE, 64)

// 32 columns of the keys, as [quad][key], and later the weights, as [team][key]. Key 4m + r is in slot 16r + m.
var<workgroup> staged: array<vec4f, ${65 * max(8, TEAMS)}>;
// The end of the latest keys that a query of the tile sees.
var<workgroup> seen_until: atomic<u32>;
var<workgroup> seen_by_all: u32;

fn run(group: u32, lanes: u32) {
    let tiles = ($QUERIES - 1) / ${4 * TEAMS} + 1;
    let head = group / tiles % $HEADS;
    let batch = group / tiles / $HEADS;
    let team = thread / 16;
    let member = thread % 16;
    let first_query = (group % tiles * $TEAMS + team) * 4;
    let key_head = vec2u(head / $HEADS_PER_KEY, $FIRST.z + batch);
    #for q in 4
    let at$q = vec3u($FIRST.y + min(first_query + $q, $QUERIES - 1), head, key_head.y);
    let query_start$q = queries_start(at$q);
    #for j in QUADS
    var sum${q}_$j = vec4f();
    #end
    #end
    var top = vec4f(sink_of(head));
    var total = select(vec4f(), weights_of(top, top), member == 0);
    #if MASK
    atomicStore(&seen_until, 0);
    #end

    for (var first_key = 0u; first_key < $KEYS; first_key += 64) {
        #for q in 4
        let added$q = mask_of(at$q, first_key + member * 4);
        #end
        #if MASK
        workgroupBarrier();
        if (largest(max(max(added0, added1), max(added2, added3))) > LOWEST) {
            atomicStore(&seen_until, first_key + 64);
        }
        workgroupBarrier();
        if (thread == 0) {
            seen_by_all = atomicLoad(&seen_until);
        }
        if (workgroupUniformLoad(&seen_by_all) <= first_key) {
            continue;
        }
        #end

        #for q in 4
        var dots$q = vec4f();
        #end
        for (var first_column = 0u; first_column < $KEY_SIZE; first_column += 32) {
            workgroupBarrier();
            for (var i = thread; i < 256; i += $THREADS) {
                let key = min(first_key + i / 4 % 16 * 4 + i / 64, $KEYS - 1);
                let eight = keys_eight(keys_start(vec3u(key, key_head)), first_column + i % 4 * 8);
                staged[i % 4 * 130 + i / 4] = eight[0];
                staged[i % 4 * 130 + 65 + i / 4] = eight[1];
            }
            workgroupBarrier();
            for (var quad = 0u; quad < min(8, ($KEY_SIZE + 3 - first_column) / 4); quad++) {
                let slot = quad * 65 + member;
                let columns = transpose(mat4x4f(staged[slot], staged[slot + 16], staged[slot + 32], staged[slot + 48]));
                #for q in 4
                let query$q = queries_four(query_start$q, first_column + quad * 4);
                #for c in 4
                dots$q += columns[$c] * query$q[$c];
                #end
                #end
            }
        }

        let scores = transpose(mat4x4f(
            #for q in 4
            score_of(dots$q, added$q),
            #end
        ));
        let new_top = max(top, team_max(max(max(scores[0], scores[1]), max(scores[2], scores[3])), lanes));
        let fade = exp(top - new_top);
        top = new_top;
        total *= fade;
        workgroupBarrier();
        #for r in 4
        let weights$r = weights_of(scores[$r], top);
        staged[team * 65 + ${16 * r} + member] = weights$r;
        total += weights$r;
        #end
        workgroupBarrier();

        #for q in 4
        #for j in QUADS
        sum${q}_$j *= fade[$q];
        #end
        #end
        for (var key = 0u; key < 64; key++) {
            let weights = staged[team * 65 + key % 4 * 16 + key / 4];
            let start = values_start(vec3u(min(first_key + key, $KEYS - 1), key_head));
            #for j in QUADS
            let value$j = values_four(start, ${64 * j} + member * 4);
            #for q in 4
            sum${q}_$j += value$j * weights[$q];
            #end
            #end
        }
    }

    total = team_sum(total, lanes);
    #for q in 4
    #for j in QUADS
    emit(batch * $QUERIES + first_query + $q, head * $VALUE_SIZE + ${64 * j} + member * 4,
        first_query + $q < $QUERIES && ${64 * j} + member * 4 < $VALUE_SIZE, lanes,
        sum${q}_$j * reciprocal_or_zero(total[$q]));
    #end
    #end
}
