// The sums of ops/matvec.wgsl for one segment, whose names start with $SEGMENT. All loads of a step are issued before
// any is used.
#let STRIDE = TEAM * UNROLL

#for u in UNROLL
#for m in MATRICES
#for r in 4
var<private> ${SEGMENT}packed${u}_${m}_$r: $STORED;
#end
#end
#end

#include ops/piece_product.wgsl

fn ${SEGMENT}fetch_step(starts: vec4u, step: u32) {
    #for u in UNROLL
    let index$u = starts + along(min(step + ${u * TEAM}, ${PIECES - 1}));
    #for m in MATRICES
    #for r in 4
    ${SEGMENT}packed${u}_${m}_$r = ${SEGMENT}w${m}_fetch(index$u[$r]);
    #end
    #end
    #end
}

// Returns the `columns` of its workgroup number `tile`.
fn ${SEGMENT}sum_rows(tile: u32, first_token: u32, lanes: u32) -> vec2u {
    let member = thread % $TEAM;
    let group_row = tile * ${THREADS / TEAM * 4};
    let first_row = group_row + thread / $TEAM * 4;
    #for m in TERMS
    term${m}_fetch($FIRST_COLUMN + first_row);
    #end
    #if ROUTED
    let starts = routed_starts(first_token, first_row);
    #else
    let starts = min(first_row + vec4u(0, 1, 2, 3), vec4u(${WEIGHT_ROWS - 1})) * $PIECES;
    #end
    #if NORMED
    ${SEGMENT}fetch_step(starts, member);
    stage_input(lanes);
    #elif INTEGER && !PACKED
    ${SEGMENT}fetch_step(starts, member);
    #else
    // In a branch, the loads stay together. Otherwise a compiler spreads them out, to save registers.
    if (opaque_one() == 1) {
        ${SEGMENT}fetch_step(starts, member);
    }
    #end
    var step = 0u;
    #if PIECES > STRIDE
    loop
    #end
    {
        #for u in UNROLL
        let wanted$u = step + ${u * TEAM} + member;
        let piece$u = min(wanted$u, ${PIECES - 1});
        #for t in TOKENS
        let x${u}_$t = x_fetch(first_token + $t, piece$u);
        #end
        #for m in MATRICES
        {
            #for r in 4
            let row$r = ${SEGMENT}w${m}_decode(${SEGMENT}packed${u}_${m}_$r, starts[$r] + along(piece$u));
            #end
            #for t in TOKENS
            let dots$t = vec4f(
                #for r in 4
                ${SEGMENT}dot_piece(row$r, x${u}_$t),
                #end
            );
            #if PIECES % STRIDE
            sum${t * MATRICES + m} += select(vec4f(), dots$t, wanted$u < $PIECES);
            #else
            sum${t * MATRICES + m} += dots$t;
            #end
            #end
        }
        #end
        #end
        #if PIECES > STRIDE
        step += $STRIDE * select(1, opaque_one(), $KEEPS_LOOP == 1); // unrolled, it would do the same
        if (step >= $PIECES) {
            break;
        }
        ${SEGMENT}fetch_step(starts, step + member);
        #end
    }
    return $FIRST_COLUMN + vec2u(group_row, $SEGMENT_COLUMNS);
}
