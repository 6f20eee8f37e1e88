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

// A byte plus 128 is the mantissa of an f16 from 1024 up. GPUs convert those faster than integers.
fn biased_halves(word: u32) -> vec2u {
    // As a constant, this would take NVIDIA's compiler an instruction of its own.
    let bias = 0x64806480 * opaque_one();
    return (vec2u(word, word >> 8) & vec2u(0x00ff00ff)) ^ vec2u(bias);
}

fn bytes_to_floats(word: u32) -> vec4f {
    #if CPU
    return vec4f(bitcast<vec4i>(vec4u(word) << vec4u(24, 16, 8, 0)) >> vec4u(24));
    #else
    return halves_to_floats(biased_halves(word)).xzyw - 1152;
    #end
}

// 1.5 + byte / 256, with each byte first moved up by its `spare` bits.
fn bytes_to_mantissas(word: u32, spare: u32) -> vec4f {
    let mask = ((0x3fcu << spare) & 0x3ff) * 0x10001;
    let moved = vec2u(word << (2 + spare), word >> (6 - spare));
    return halves_to_floats((moved & vec2u(mask)) ^ vec2u(0x3e003e00 * opaque_one())).xzyw;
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
