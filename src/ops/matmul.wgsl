// Products with many tokens, bound by arithmetic. A workgroup stages $DEPTH pieces of its weight rows and tokens in
// shared memory, and loads the next ones while it multiplies those. Each thread sums $QUADS quads of rows of each
// matrix for $TOKENS tokens.
//
//                     $TILE_ROWS weight rows
//                   +---+---+- -+---+---+---+- -+---+
//     $TILE_TOKENS  | 0 | 1 |...| a | 0 | 1 |...| a |      The threads stand $ACROSS by $DOWN, and that pattern
//     tokens        +---+---+- -+---+---+---+- -+---+      repeats $QUADS times across and $TOKENS times down.
//                   |   |   |   |   |   |   |   |   |      A box is four rows for one token.
//
// Its operands are defined as in ops/matmul_weights.wgsl, and $FIND_TILE sets `first_row` and `first_token`.
//
//     fetch_w0($row_start(row), piece)           a piece of a weight row; w0_decode or w0_four0 and 1 take it apart
//     ${VIA}x_fetch(token, piece), ${VIA}emit    a token's Activations, and what takes the results
#let TILE_ROWS = ACROSS * QUADS * 4
#let TILE_TOKENS = DOWN * TOKENS
#let WEIGHT_LOADS = ceil_div(TILE_ROWS * DEPTH, THREADS)
#let TOKEN_LOADS = ceil_div(TILE_TOKENS * DEPTH, THREADS)
#let ROWS = 4
#let SUM_VECTORS = QUADS * MATRICES
#let WEIGHT_PLACES = ACROSS * DEPTH
#let TOKEN_PLACES = DOWN * DEPTH
#include ops/staged_tokens.wgsl

// These define stage_w and accumulate.
#if PACKED
#include ops/matmul_packed.wgsl
#else
#include ops/matmul_float.wgsl
#end

// Each layer is turned, as the threads that stage one row's pieces would otherwise meet in one bank.
fn place_in(layer: u32, index: u32, width: u32) -> u32 {
    return layer * width + (index + layer * ${8 / DEPTH}) % width;
}

// A thread's i-th row is in slot i * $ACROSS + across.
fn row_of_slot(slot: u32) -> u32 {
    return slot / ${4 * ACROSS} * ${4 * ACROSS} + slot % $ACROSS * 4 + slot / $ACROSS % 4;
}

fn run(group: u32, lanes: u32) {
    #include $FIND_TILE
    let across = thread % $ACROSS;
    let down = thread / $ACROSS;
    let layer = thread % $DEPTH;

    var piece = min(layer, $PIECES - 1);
    #for i in WEIGHT_LOADS
    let slot$i = (${i * THREADS} + thread) / $DEPTH;
    let start$i = $row_start(min(first_row + row_of_slot(slot$i), $WEIGHT_ROWS - 1));
    #for m in MATRICES
    var packed${m}_$i = fetch_w$m(start$i, piece);
    #end
    #end
    #for i in TOKEN_LOADS
    let token$i = (${i * THREADS} + thread) / $DEPTH;
    var x$i = ${VIA}x_fetch(first_token + token$i, piece);
    #end

    for (var step = 0u; step < $PIECES; step += $DEPTH) {
        #for i in WEIGHT_LOADS
        #if (i + 1) * THREADS > TILE_ROWS * DEPTH
        if (slot$i < $TILE_ROWS)
        #end
        {
            #for m in MATRICES
            stage_w$m(slot$i / $ACROSS, place_in(layer, slot$i, $ACROSS), packed${m}_$i, start$i + piece);
            #end
        }
        #end
        #for i in TOKEN_LOADS
        #if (i + 1) * THREADS > TILE_TOKENS * DEPTH
        if (token$i < $TILE_TOKENS)
        #end
        {
            let real = $PIECES % $DEPTH == 0 || step + layer < $PIECES;
            stage_x(token$i / $DOWN, place_in(layer, token$i, $DOWN), x$i, real);
        }
        #end
        workgroupBarrier();

        piece = min(step + $DEPTH + layer, $PIECES - 1);
        #for i in WEIGHT_LOADS
        #for m in MATRICES
        packed${m}_$i = fetch_w$m(start$i, piece);
        #end
        #end
        #for i in TOKEN_LOADS
        x$i = ${VIA}x_fetch(first_token + token$i, piece);
        #end

        // Unrolled, floats take long to compile. That pays only for the largest tile, which has a processor to itself.
        // Operands that are $GATHERED value by value need the registers that it would take.
        #if PACKED || (THREADS >= 256 && !GATHERED)
        #for at in DEPTH
        accumulate(place_in($at, across, $ACROSS), place_in($at, down, $DOWN));
        #end
        #else
        for (var at = 0u; at < $DEPTH; at++) {
            accumulate(place_in(at, across, $ACROSS), place_in(at, down, $DOWN));
        }
        #end
        workgroupBarrier();
    }

    #for t in TOKENS
    #for q in QUADS
    ${VIA}emit(first_token + ${t * DOWN} + down, first_row + ${q * ACROSS * 4} + across * 4, true, lanes,
        #for m in MATRICES
        sum${t}_${m * QUADS + q},
        #end
    );
    #end
    #end
}
