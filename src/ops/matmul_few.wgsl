// Products with a few tokens at a time. No two threads need the same weights, so those go straight to registers,
// where each piece is decoded once for all $TOKENS tokens. Only the activations pass through shared memory.
//
// A workgroup is $ACROSS threads of $ROWS rows each, by $DEPTH along those rows: it makes up in depth for what it lacks
// in tokens, and adds the partial sums in the end. Each $ALONG adjacent threads read adjacent pieces.
//
//                   piece 0   1   ...   $DEPTH   $DEPTH + 1   ...
//     $ROWS rows   member 0   1   ...   0        1                   across 0
//     $ROWS rows   member 0   1   ...   0        1                   across 1
#let SUM_VECTORS = MATRICES
#let TOKEN_PLACES = 2 * DEPTH
#let STEP_SLOTS = TOKENS * DEPTH
#let TOKEN_LOADS = ceil_div(STEP_SLOTS, THREADS)
#let TILE_QUADS = ACROSS * ROWS / 4
#let PITCH = TILE_QUADS + 1
#let PARTIAL_QUADS = THREADS / TILE_QUADS * PITCH
#let PASSES = ceil_div(TILE_QUADS * TOKENS, THREADS)
#include ops/staged_tokens.wgsl

var<workgroup> partial_sums: array<array<array<vec4f, $PARTIAL_QUADS>, $ROUND_TOKENS>, $MATRICES>;

#if ENDS_NORM
#for p in PASSES
var<private> norm$p: f32;
#end

// What ops/norm_input.wgsl left to do. Each 8 adjacent threads have the same token.
fn norm_factor(token: u32, lanes: u32) -> f32 {
    let start = $X_ROWS * $X_ROW_VECTORS + min(token, $X_ROWS - 1) * ${PIECES / 4};
    var squares = vec4f();
    #for j in ceil_div(PIECES, 32)
    let at$j = ${8 * j} + thread % 8;
    squares += select(vec4f(), bitcast<vec4f>(x_vec4(start + min(at$j, ${PIECES / 4 - 1}))), at$j < ${PIECES / 4});
    #end
    return inverseSqrt(squares_sum(dot(squares, vec4f(1)), lanes) / ${PIECES * 32} + bitcast<f32>(${EPSILON}u));
}
#end

// A thread's sums, in their place among a quad of rows.
fn in_quad(sums: Sums, across: u32) -> vec4f {
    #if ROWS == 4
    return sums;
    #else
    return select(vec4f(sums, 0, 0), vec4f(0, 0, sums), across % 2 == 1);
    #end
}

// Adds up the threads along each row, and emits the results.
fn finish(first_token: u32, first_row: u32, across: u32, member: u32, lanes: u32) {
    // $FOLDED neighbours have their tokens in different orders. So two at a time can each keep one sum and hand over
    // the next, which is of the token that the other keeps.
    #for f in log2(FOLDED)
    #for h in TOKENS / (2 << f)
    #for m in MATRICES
    sum${h}_$m = sum${2 * h}_$m + subgroupShuffleXor(sum${2 * h + 1}_$m, ${1 << f}u);
    #end
    #end
    #end

    // The rest goes through shared memory, $ROUND_TOKENS tokens of each thread at a time.
    let place = (across % ${4 / ROWS} * $DEPTH + member) * $PITCH + across / ${4 / ROWS};
    #for p in PASSES
    let token$p = (${p * THREADS} + thread) / $TILE_QUADS;
    let first$p = token$p % $FOLDED * $PITCH + thread % $TILE_QUADS;
    #for m in MATRICES
    var total${p}_$m = vec4f();
    #end
    #end
    #for round in TOKENS / FOLDED / ROUND_TOKENS
    #if round > 0
    workgroupBarrier();
    #end
    #for i in ROUND_TOKENS * MATRICES
    partial_sums[${i % MATRICES}][${i / MATRICES}][place] = in_quad(sum${round * ROUND_TOKENS + i / MATRICES}_${i % MATRICES}, across);
    #end
    workgroupBarrier();
    #for p in PASSES
    if (token$p / ${FOLDED * ROUND_TOKENS} == $round) {
        let round_token = token$p / $FOLDED % $ROUND_TOKENS;
        #for m in MATRICES
        #for s in THREADS / TILE_QUADS / FOLDED
        total${p}_$m += partial_sums[$m][round_token][first$p + ${s * FOLDED * PITCH}];
        #end
        #end
    }
    #end
    #end

    #for p in PASSES
    #for m in MATRICES * ENDS_NORM
    total${p}_$m *= norm$p;
    #end
    ${VIA}emit(first_token + token$p % $TOKENS, first_row + thread % $TILE_QUADS * 4, token$p < $TOKENS, lanes,
        #for m in MATRICES
        total${p}_$m,
        #end
    );
    #end
}

fn run(group: u32, lanes: u32) {
    // Each $BUNDLE workgroups in a row have the same weights, and so find them in a cache.
    let first_row = group % $GROUPS_PER_TILE / $BUNDLE * ${ACROSS * ROWS};
    let first_token = (group / $GROUPS_PER_TILE * $BUNDLE + group % $BUNDLE) * $TOKENS;
    #include ops/first_expert.wgsl
    let across = thread / $ALONG % $ACROSS;
    let member = thread / ${ALONG * ACROSS} * $ALONG + thread % $ALONG;
    let layer = thread % $DEPTH;
    let stages = $THREADS <= $STEP_SLOTS || thread < $STEP_SLOTS;

    #for i in TOKEN_LOADS
    let token$i = (${i * ACROSS} + thread / $DEPTH) % $TOKENS;
    var x$i = ${VIA}x_fetch(first_token + token$i, min(layer, ${PIECES - 1}));
    #end
    #for r in ROWS
    let start$r = matrix_start + min(first_row + across * $ROWS + $r, ${WEIGHT_ROWS - 1}) * $PIECES;
    #for m in MATRICES
    var packed${m * ROWS + r} = w${m}_fetch(start$r + min(member, ${PIECES - 1}));
    #end
    #end
    #for p in PASSES * ENDS_NORM
    norm$p = norm_factor(first_token + (${p * THREADS} + thread) / $TILE_QUADS % $TOKENS, lanes);
    #end

    for (var step = 0u; step < $PIECES; step += $DEPTH) {
        // Steps take turns at the two halves of the places, so each needs only one barrier.
        let side = step % $TOKEN_PLACES;
        let more = step + $DEPTH < $PIECES;
        if (stages) {
            #for i in TOKEN_LOADS
            stage_x(token$i ^ (layer % $FOLDED), side + layer, x$i, ${PIECES % DEPTH} == 0 || step + layer < $PIECES);
            #end
        }
        // The next step's loads are under way during this one's arithmetic.
        if (stages && more) {
            #for i in TOKEN_LOADS
            x$i = ${VIA}x_fetch(first_token + token$i, min(step + $DEPTH + layer, ${PIECES - 1}));
            #end
        }
        #for i in MATRICES * ROWS
        let index$i = start${i % ROWS} + min(step + member, ${PIECES - 1});
        #if PACKED
        let row$i = w${i / ROWS}_decode(packed$i, index$i);
        #else
        let row$i = packed$i;
        #end
        #end
        if (more) {
            #for i in MATRICES * ROWS
            packed$i = w${i / ROWS}_fetch(start${i % ROWS} + min(step + $DEPTH + member, ${PIECES - 1}));
            #end
        }
        workgroupBarrier();
        #if PACKED
        add_pieces(side + member,
            #for i in MATRICES * ROWS
            row$i,
            #end
        );
        #else
        #for j in PIECE / 4
        add_fours$j(side + member,
            #for i in MATRICES * ROWS
            w${i / ROWS}_four$j(row$i, index$i),
            #end
        );
        #end
        #end
    }
    finish(first_token, first_row, across, member, lanes);
}
