// The columns of `x` that meet one piece of weights: signed bytes when $PACKED, otherwise floats.
#if PACKED
struct Activations {
    low: vec4u,
    high: vec4u,
    scale: f32,
}

#if !NORMED
fn x_fetch(row: u32, piece: u32) -> Activations {
    let start = min(row, $X_ROWS - 1) * $X_ROW_VECTORS;
    return Activations(
        x_vec4(start + piece),
        x_vec4(start + $PIECES + piece),
        bitcast<f32>(x_word((start + ${2 * PIECES}) * 4 + piece)));
}
#end

fn dot_bytes(a: vec4u, b: vec4u, start: i32) -> i32 {
    var sum = start;
    #for j in 4
    sum += dot4I8Packed(a[$j], b[$j]);
    #end
    return sum;
}
#else
struct Activations {
    #for j in PIECE / 4
    four$j: vec4f,
    #end
}

fn half_sums(x: Activations) -> vec2f {
    var sum0 = x.four0;
    var sum1 = x.four${PIECE / 8};
    #for j in PIECE / 8 - 1
    sum0 += x.four${j + 1};
    sum1 += x.four${PIECE / 8 + j + 1};
    #end
    return vec2f(dot(sum0, vec4f(1)), dot(sum1, vec4f(1)));
}

#if !NORMED
fn x_fetch(row: u32, piece: u32) -> Activations {
    let clamped = min(row, $X_ROWS - 1);
    return Activations(
        #for j in PIECE / 4
        #if INTERLEAVED
        x_load(clamped, (${j * PIECES} + piece) * 4),
        #else
        x_load(clamped, piece * $PIECE + ${4 * j}),
        #end
        #end
    );
}
#end
#end
