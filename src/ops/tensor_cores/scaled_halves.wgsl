// A workgroup per row scales it to fit f16, whatever its size. The result is the row's values, each four in the order
// 0, 2, 1, 3, and then the f32 that undoes the scaling. When $NORMED, that holds the divisor of an RMS norm too.
#include ops/tensor_cores/size_bits.wgsl
#let STEPS = ceil_div(QUADS, THREADS)
#let REGISTER_STEPS = min(STEPS, 16)

var<private> squares: f32;

fn quad_at(row: u32, quad: u32) -> vec4f {
    let column = min(quad, ${QUADS - 1}) * 4;
    let values = x_load(row, column);
    #if NORMED
    squares += select(0, dot(values, values), quad < $QUADS);
    return values * norm_weight_load(0, column);
    #elif SLOTS
    // The slot of an expert with no weight was never written.
    return select(vec4f(), values, choices_word((2 * row + 1) * $SLOTS + column / ${4 * QUADS / SLOTS}) != 0);
    #else
    return values;
    #end
}

fn store_quad(row: u32, quad: u32, values: vec4f) {
    if (quad < $QUADS) {
        out_set(row * $ROW_WORDS + 2 * quad, pack2x16float(values.xz));
        out_set(row * $ROW_WORDS + 2 * quad + 1, pack2x16float(values.yw));
    }
}

fn run(row: u32, lanes: u32) {
    var size = 0u;
    #for s in REGISTER_STEPS
    let quad$s = quad_at(row, ${s * THREADS} + thread);
    size = max(size, size_of(quad$s));
    #end
    for (var quad = ${REGISTER_STEPS * THREADS} + thread; quad < $QUADS; quad += $THREADS) {
        size = max(size, size_of(quad_at(row, quad)));
    }
    var undo = bitcast<f32>(row_max(size, lanes)) / 32768;
    let scale = 1 / max(undo, 1e-36);
    #if NORMED
    undo *= inverseSqrt(row_sum(squares, lanes) / ${4 * QUADS} + bitcast<f32>(${EPSILON}u));
    #end
    #for s in REGISTER_STEPS
    store_quad(row, ${s * THREADS} + thread, quad$s * scale);
    #end
    for (var quad = ${REGISTER_STEPS * THREADS} + thread; quad < $QUADS; quad += $THREADS) {
        store_quad(row, quad, quad_at(row, quad) * scale);
    }
    if (thread == 0) {
        out_set(row * $ROW_WORDS + ${2 * QUADS}, bitcast<u32>(undo));
    }
}
