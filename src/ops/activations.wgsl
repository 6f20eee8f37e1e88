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

// The sum of the columns that each of the weights' $OFFSETS offsets applies to.
fn x_sums(x: Activations) -> vec2f {
    let ones = vec4u(0x01010101);
    let low = dot_bytes(x.low, ones, 0);
    #if OFFSETS == 2
    return vec2f(vec2i(low, dot_bytes(x.high, ones, 0))) * x.scale;
    #else
    return vec2f(f32(dot_bytes(x.high, ones, low)) * x.scale, 0);
    #end
}

// Leaves out the weights' offset and the activations' scale.
fn dot_scaled(w: Piece, x: Activations) -> f32 {
    #if HALF_SCALES
    return f32(dot_bytes(w.low, x.low, 0)) * w.scale.x + f32(dot_bytes(w.high, x.high, 0)) * w.scale.y;
    #else
    return f32(dot_bytes(w.high, x.high, dot_bytes(w.low, x.low, 0))) * w.scale.x;
    #end
}
#else
struct Activations {
    #for j in PIECE / 4
    four$j: vec4f,
    #end
}

fn x_fetch(row: u32, piece: u32) -> Activations {
    let clamped = min(row, $X_ROWS - 1);
    return Activations(
        #for j in PIECE / 4
        x_load(clamped, piece * $PIECE + ${4 * j}),
        #end
    );
}

fn x_sums(x: Activations) -> vec2f {
    var sum0 = vec4f();
    var sum1 = vec4f();
    #for j in PIECE / 4
    sum${j * OFFSETS / 8} += x.four$j;
    #end
    return vec2f(dot(sum0, vec4f(1)), dot(sum1, vec4f(1)));
}
#end
