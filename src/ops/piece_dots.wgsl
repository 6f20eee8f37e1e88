// What a product does with Activations that depends on the format of its weights. Names start with $SEGMENT.
#if PACKED
// The sum of the columns that each of the weights' $OFFSETS offsets applies to.
fn ${SEGMENT}x_sums(x: Activations) -> vec2f {
    let ones = vec4u(0x01010101);
    let low = dot_bytes(x.low, ones, 0);
    #if OFFSETS == 2
    return vec2f(vec2i(low, dot_bytes(x.high, ones, 0))) * x.scale;
    #else
    return vec2f(f32(dot_bytes(x.high, ones, low)) * x.scale, 0);
    #end
}

// Leaves out the weights' offset and the activations' scale.
fn ${SEGMENT}dot_scaled(w: Piece, x: Activations) -> f32 {
    #if HALF_SCALES
    return f32(dot_bytes(w.low, x.low, 0)) * w.scale.x + f32(dot_bytes(w.high, x.high, 0)) * w.scale.y;
    #else
    return f32(dot_bytes(w.high, x.high, dot_bytes(w.low, x.low, 0))) * w.scale.x;
    #end
}
#else
fn ${SEGMENT}x_sums(x: Activations) -> vec2f {
    let halves = half_sums(x);
    #if OFFSETS == 2
    return halves;
    #else
    return vec2f(halves.x + halves.y, 0);
    #end
}
#end
