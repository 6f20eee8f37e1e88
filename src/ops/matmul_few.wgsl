// Products with a few tokens. No two threads need the same weights, so those go straight to registers, where each
// piece is decoded once for all $TOKENS tokens. Only the activations pass through shared memory.
//
// A workgroup is $ACROSS threads of $ROWS rows each, by $DEPTH along those rows: it makes up in depth for what it lacks
// in tokens, and adds the partial sums in the end. Each $ALONG adjacent threads read adjacent pieces.
#let BUNCHES = MATRICES
#let TOKEN_SLOTS = TOKENS * DEPTH
#let TOKEN_STEP = DEPTH
#let TOKEN_LOADS = ceil_div(TOKEN_SLOTS, THREADS)
#let SCRATCH = HELD * MATRICES * THREADS
#let TILE_QUADS = ACROSS * ROWS / 4
#let PASSES = ceil_div(TILE_QUADS * TOKENS, THREADS)
#include ops/staged_tokens.wgsl

// A thread's sums, in their place among a quad of rows.
fn in_quad(sums: Sums, across: u32) -> vec4u {
    #if ROWS == 4
    return bitcast<vec4u>(sums);
    #else
    return bitcast<vec4u>(select(vec4f(sums, 0, 0), vec4f(0, 0, sums), across % 2 == 1));
    #end
}

// Adds up the threads along each row, and emits the results.
fn finish(first_token: u32, first_row: u32, across: u32, member: u32, lanes: u32) {
    // Within $FOLDED neighbours, two at a time each keep one of two tokens and hand over the other.
    #for f in log2(FOLDED)
    let odd$f = (thread & ${1 << f}) != 0;
    #for h in TOKENS / (2 << f)
    #for m in MATRICES
    sum${h}_$m = select(sum${2 * h}_$m, sum${2 * h + 1}_$m, odd$f) +
        subgroupShuffleXor(select(sum${2 * h + 1}_$m, sum${2 * h}_$m, odd$f), ${1 << f}u);
    #end
    #end
    #end

    // The rest goes through shared memory, $HELD tokens of each thread at a time.
    let place = (across % ${4 / ROWS} * $DEPTH + member) * $TILE_QUADS + across / ${4 / ROWS};
    #for p in PASSES
    let token$p = (${p * THREADS} + thread) / $TILE_QUADS;
    let first$p = token$p / $FOLDED % $HELD * ${MATRICES * THREADS} + token$p % $FOLDED * $TILE_QUADS + thread % $TILE_QUADS;
    #for m in MATRICES
    var total${p}_$m = vec4f();
    #end
    #end
    #for round in TOKENS / FOLDED / HELD
    #if round > 0
    workgroupBarrier();
    #end
    #for i in HELD * MATRICES
    staged[${i * THREADS} + place] = in_quad(sum${round * HELD + i / MATRICES}_${i % MATRICES}, across);
    #end
    workgroupBarrier();
    #for p in PASSES
    if (token$p / ${FOLDED * HELD} == $round) {
        #for m in MATRICES
        #for s in THREADS / TILE_QUADS / FOLDED
        total${p}_$m += bitcast<vec4f>(staged[first$p + ${m * THREADS + s * FOLDED * TILE_QUADS}]);
        #end
        #end
    }
    #end
    #end

    #for p in PASSES
    ${VIA}emit(first_token + token$p % $TOKENS, first_row + thread % $TILE_QUADS * 4, token$p < $TOKENS, lanes,
        #for m in MATRICES
        total${p}_$m,
        #end
    );
    #end
}

fn run(group: u32, lanes: u32) {
    let first_row = group % $GROUPS_PER_TILE * ${ACROSS * ROWS};
    let first_token = group / $GROUPS_PER_TILE * $TOKENS;
    #if ROUTED
    if (tile_is_empty(first_token)) {
        return;
    }
    let matrix_start = expert_start(first_token);
    #else
    let matrix_start = 0u;
    #end
    let across = thread / $ALONG % $ACROSS;
    let member = thread / ${ALONG * ACROSS} % ${DEPTH / ALONG} * $ALONG + thread % $ALONG;
    let layer = thread % $DEPTH;
    let stages = thread % $THREADS < $TOKEN_SLOTS;

    #for r in ROWS
    let start$r = matrix_start + min(first_row + across * $ROWS + $r, ${WEIGHT_ROWS - 1}) * $PIECES;
    #for m in MATRICES
    var packed${m}_$r = w${m}_fetch(start$r + min(member, ${PIECES - 1}));
    #end
    #end
    #for i in TOKEN_LOADS
    let slot$i = (${i * THREADS} + thread % $THREADS) % $TOKEN_SLOTS;
    var x$i = ${VIA}x_fetch(first_token + slot$i / $DEPTH, min(layer, ${PIECES - 1}));
    #end

    for (var step = 0u; step < $PIECES; step += $DEPTH) {
        if (stages) {
            #for i in TOKEN_LOADS
            stage_x(slot$i, x$i, ${PIECES % DEPTH} == 0 || step + layer < $PIECES);
            #end
        }
        #for i in MATRICES * ROWS
        let index$i = start${i % ROWS} + min(step + member, ${PIECES - 1});
        #if PACKED
        let row$i = w${i / ROWS}_decode(packed${i / ROWS}_${i % ROWS}, index$i);
        #else
        let row$i = packed${i / ROWS}_${i % ROWS};
        #end
        #end
        // The next step's loads are under way during this one's arithmetic.
        if (step + $DEPTH < $PIECES) {
            #for i in MATRICES * ROWS
            packed${i / ROWS}_${i % ROWS} = w${i / ROWS}_fetch(start${i % ROWS} + min(step + $DEPTH + member, ${PIECES - 1}));
            #end
            if (stages) {
                #for i in TOKEN_LOADS
                x$i = ${VIA}x_fetch(first_token + slot$i / $DEPTH, min(step + $DEPTH + layer, ${PIECES - 1}));
                #end
            }
        }
        workgroupBarrier();
        #if PACKED
        add_pieces(member,
            #for i in MATRICES * ROWS
            row$i,
            #end
        );
        #else
        #for j in PIECE / 4
        add_fours(${j * TOKEN_SLOTS} + member,
            #for i in MATRICES * ROWS
            w${i / ROWS}_four$j(row$i, index$i),
            #end
        );
        #end
        #end
        workgroupBarrier();
    }
    finish(first_token, first_row, across, member, lanes);
}
