// The operands of matmul.wgsl in a model: a weight matrix or two, and tokens from scaled_halves.wgsl.
#let CHUNKS = PIECES * PIECE / 8
#let SPLIT_STEPS = ceil_div(PIECES, STEP_PIECES) / SPLITS
#define token_chunk $A
#define token_scale bitcast<f32>(x_word(input_of($A).x * $X_ROW_WORDS + $X_SCALE_WORD))
#define put_results ${VIA}emit($A, split * $WEIGHT_ROWS + $B, $B < $WEIGHT_ROWS && $C, lanes,
#include ops/tensor_cores/staged_weights.wgsl

// Weights pass from memory to `packed`, then to `decoded`, and then to `staged`.
#for i in WEIGHT_LOADS
var<private> start$i: u32;
var<private> packed$i: $STORED;
var<private> decoded$i: array<vec4u, ${PIECE / 8}>;
#end
#for i in TOKEN_LOADS
var<private> x_start$i: u32;
var<private> x$i: vec4u;
#end

fn piece_of(step: u32) -> u32 {
    return min(step * $STEP_PIECES + thread % $STEP_PIECES, ${PIECES - 1});
}

// The row of `x` that a token of the tile reads, and the first chunk that it reads there.
fn input_of(token: u32) -> vec2u {
    #if ROUTED
    let input = routed_input(token);
    #else
    let input = vec2u(token, 0);
    #end
    return vec2u(min(input.x, $X_ROWS - 1), input.y * $CHUNKS);
}

fn fetch_tokens(step: u32) {
    #for i in TOKEN_LOADS
    x$i = x_vec4(x_start$i + min(step * $STEP_CHUNKS + thread % $STEP_CHUNKS, ${CHUNKS - 1}));
    #end
}

fn fetch_weights(step: u32) {
    #for i in WEIGHT_LOADS
    #let FIRST = i * THREADS / STEP_PIECES
    #if FIRST + THREADS / STEP_PIECES <= TILE_ROWS || MATRICES == 1
    packed$i = w0_fetch(start$i + piece_of(step));
    #elif FIRST >= TILE_ROWS
    packed$i = w1_fetch(start$i + piece_of(step));
    #else
    if (thread / $STEP_PIECES >= $TILE_ROWS) {
        packed$i = w1_fetch(start$i + piece_of(step));
    } else {
        packed$i = w0_fetch(start$i + piece_of(step));
    }
    #end
    #end
}

fn decode(step: u32) {
    let inside = ${PIECES % STEP_PIECES} == 0 || step * $STEP_PIECES + thread % $STEP_PIECES < $PIECES;
    #for i in WEIGHT_LOADS
    decoded$i = piece_chunks(w0_decode(packed$i, start$i + piece_of(step)), inside);
    #end
}
