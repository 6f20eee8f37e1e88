// Rounding blocks of 32 values to signed bytes. Sizes are compared as bits, so that a NaN is the largest and reaches
// the scale.
fn ${F}_largest_bits(four: vec4f) -> u32 {
    let size = bitcast<vec4u>(four) & vec4u(0x7fffffff);
    return max(max(size.x, size.y), max(size.z, size.w));
}

// `largest` is that of the whole block.
fn ${F}_bytes(four: vec4f, largest: u32) -> u32 {
    return pack4x8snorm(four / max(bitcast<f32>(largest), 1e-30));
}

fn ${F}_scale(largest: u32) -> f32 {
    return bitcast<f32>(largest) / 127;
}
