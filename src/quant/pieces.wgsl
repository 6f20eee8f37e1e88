// What the formats' shaders decode to. Included once, before any quant/weights.wgsl.
#if INTEGER
// 32 values: 16 signed bytes times scale.x plus offset.x, then 16 times scale.y plus offset.y. Kernels read scale.y
// only with $HALF_SCALES, and the first $OFFSETS offsets; the rest must agree with those.
struct Piece {
    low: vec4u,
    high: vec4u,
    scale: vec2f,
    offset: vec2f,
}

fn bytes_to_floats(word: u32) -> vec4f {
    return vec4f(bitcast<vec4i>(vec4u(word) << vec4u(24, 16, 8, 0)) >> vec4u(24));
}

fn unsigned_bytes(word: u32) -> vec4u {
    return (vec4u(word) >> vec4u(0, 8, 16, 24)) & vec4u(255);
}

// One of the two f16 values in a word, by the parity of `index`.
fn half_of(word: u32, index: u32) -> f32 {
    return unpack2x16float(word >> (index % 2 * 16)).x;
}

// Undoes store_pairs for 16 values.
fn pairs_to_bytes(word: u32) -> vec4u {
    return (vec4u(word) >> vec4u(0, 2, 4, 6)) & vec4u(0x03030303);
}

fn piece_floats(word: u32, scale: f32, offset: f32) -> vec4f {
    return bytes_to_floats(word) * scale + offset;
}
#else
// 8 values.
struct Piece {
    low: vec4f,
    high: vec4f,
}
#end
