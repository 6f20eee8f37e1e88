// Products with many tokens, on tensor cores. A workgroup decodes $STEP columns of its weight rows to f16 in shared
// memory, beside as many of its tokens, and loads the next ones while it multiplies those.
//
//                    $TILE_ROWS rows of each matrix
//                  +----------+----------+
//     $TILE_TOKENS |  team 0  |  team 1  |      The teams stand $ACROSS by $DOWN.
//     tokens       +----------+----------+      Each sums $RIGHTS by $LEFTS matrices.
//                  |  team 2  |  team 3  |
//                  +----------+----------+
//
// With $SPLITS, as many workgroups share a tile's columns, and their results stand side by side.
//
// The snippet $FIND_TILE sets `first_row`, `first_token` and `split`. The file $OPERANDS has half_range.wgsl, and:
//
//     $SPLIT_STEPS                     how many steps a workgroup takes
//     fetch_weights(step)              starts to load a thread's pieces of $PIECE columns
//     decode(step)                     turns them into chunks of 8 halves, in `decoded$i`
//     fetch_tokens(step)               starts to load its chunks of the tokens, to `x$i`
//     $token_chunk(x)                  one of those as halves
//     $token_scale(token)              what to multiply the token's results by
//     $put_results(token, row, live)   opens the call that takes four results of each matrix
#let SLOTS = ACROSS * RIGHTS * N
#let TILE_ROWS = SLOTS / MATRICES
#let TILE_TOKENS = DOWN * LEFTS * M
#let STEP_PIECES = STEP / PIECE
#let STEP_CHUNKS = STEP / 8
#let WEIGHT_LOADS = ceil_div(SLOTS * STEP_PIECES, THREADS)
#let TOKEN_LOADS = ceil_div(TILE_TOKENS * STEP_CHUNKS, THREADS)
// Odd strides spread rows over the banks.
#let STRIDE = STEP_CHUNKS + 1
#let SUM_STRIDE = N / 4

// A row for each slot of weights, and then for each token. The slots hold the tile's rows of the first matrix, and then
// those of the second.
var<workgroup> staged: $halves(${(SLOTS + TILE_TOKENS) * STRIDE});
var<workgroup> spilled: $floats(${TEAMS * M * SUM_STRIDE});

#include $OPERANDS

fn stage() {
    let own = min(thread, ${THREADS - 1});
    #for i in WEIGHT_LOADS
    let slot$i = ${i * THREADS / STEP_PIECES} + own / $STEP_PIECES;
    if (${(i + 1) * THREADS} <= ${SLOTS * STEP_PIECES} || slot$i < $SLOTS) {
        #for c in PIECE / 8
        stage_chunk(slot$i * $STRIDE + own % $STEP_PIECES * ${PIECE / 8} + $c, decoded$i[$c]);
        #end
    }
    #end
    #for i in TOKEN_LOADS
    let token$i = ${i * THREADS / STEP_CHUNKS} + own / $STEP_CHUNKS;
    if (${(i + 1) * THREADS} <= ${TILE_TOKENS * STEP_CHUNKS} || token$i < $TILE_TOKENS) {
        stage_chunk(($SLOTS + token$i) * $STRIDE + own % $STEP_CHUNKS, $token_chunk(x$i));
    }
    #end
}

fn run(group: u32, lanes: u32) {
    #include $FIND_TILE
    let team = min(team_of(lanes), ${TEAMS - 1});
    let first_left = team / $ACROSS * ${LEFTS * M};
    // A team has the same rows of each matrix.
    #let OWN_RIGHTS = RIGHTS / MATRICES
    let first_right = team % $ACROSS * ${OWN_RIGHTS * N};
    #for l in LEFTS
    #for r in RIGHTS
    var sums${l}_$r = Sums();
    #end
    #end

    begin_reach();
    for (var again = false; ; again = true) {
        // `power` is never 0. But loads that did not depend on it would be kept for a second time, in registers.
        let first_step = split * $SPLIT_STEPS + u32(power == 0);
        fetch_tokens(first_step);
        fetch_weights(first_step);
        for (var done = 0u; done < $SPLIT_STEPS; done++) {
            let step = first_step + done;
            let more = done + 1 < $SPLIT_STEPS;
            decode(step);
            // Outside a branch, NVIDIA's compiler puts loads off until just before they are needed. That suits only
            // the tokens of a large tile, which come from a cache.
            #if !WIDE_WEIGHTS
            if (more) {
                fetch_weights(step + 1);
            }
            #end
            workgroupBarrier();
            stage();
            #if WIDE_WEIGHTS
            // There are no registers for these until the last ones are staged.
            if (more) {
                fetch_weights(step + 1);
            }
            #end
            if (more || $TILE_TOKENS > 64) {
                fetch_tokens(step + 1);
            }
            workgroupBarrier();
            if (multiplies(lanes)) {
                for (var part = 0u; part < ${STEP / K}; part++) {
                    let at = part * ${K / 8};
                    #for l in LEFTS
                    let left$l = $load_left(at + (${SLOTS + l * M} + first_left) * $STRIDE, $STRIDE);
                    #end
                    #for r in RIGHTS
                    let right$r = $load_right_turned(at + (${r / OWN_RIGHTS * TILE_ROWS + r % OWN_RIGHTS * N} + first_right) * $STRIDE, $STRIDE);
                    #for l in LEFTS
                    sums${l}_$r = $multiply_add(left$l, right$r, sums${l}_$r);
                    #end
                    #end
                }
            }
        }
        if (again || fits_halves()) {
            break;
        }
        #for l in LEFTS
        #for r in RIGHTS
        sums${l}_$r = Sums();
        #end
        #end
    }

    // Each round takes a Sums of each matrix from every team.
    #let SUM_QUADS = M * N / 4
    #let PASSES = ceil_div(SUM_QUADS, LANES)
    let holder = thread / $LANES;
    for (var round = 0u; round < ${LEFTS * OWN_RIGHTS}; round++) {
        #for m in MATRICES
        #for i in LEFTS * OWN_RIGHTS
        if (round == $i && multiplies(lanes)) {
            $spill(team * ${M * SUM_STRIDE}, $SUM_STRIDE, sums${i / OWN_RIGHTS}_${m * OWN_RIGHTS + i % OWN_RIGHTS});
        }
        #end
        workgroupBarrier();
        #for p in PASSES
        let quad${m}_$p = (${p * LANES} + thread % $LANES) % $SUM_QUADS;
        let four${m}_$p = spilled_quad((holder * $M + quad${m}_$p / ${N / 4}) * $SUM_STRIDE + quad${m}_$p % ${N / 4});
        #end
        workgroupBarrier();
        #end
        #for p in PASSES
        {
            let token = first_token + (holder / $ACROSS * $LEFTS + round / $OWN_RIGHTS) * $M + quad0_$p / ${N / 4};
            let row = first_row + (holder % $ACROSS * $OWN_RIGHTS + round % $OWN_RIGHTS) * $N + quad0_$p % ${N / 4} * 4;
            let scale = $token_scale(token) / power;
            $put_results(token, row, ${p * LANES} + thread % $LANES < $SUM_QUADS)
                #for m in MATRICES
                four${m}_$p * scale,
                #end
            );
        }
        #end
    }
}
