#include quant/bit_planes.wgsl

struct ${W}_Packed {
    bits: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index / 2));
}

// The shortest formulas for the bits of the levels in iq4.c, found by exhaustive search.
fn ${W}_levels(bits: vec4u, scale: f32) -> Piece {
    let a = bits.x;
    let b = bits.y;
    let c = bits.z;
    let d = bits.w;
    let low = vec4u(
        (b ^ (c | d)) | ((a | c) ^ (~c | ~d)),
        (a | c) ^ ((a & ~b) | (c & d)),
        (a & (c ^ d)) | ((b ^ c) & (~b | ~d)),
        (~d & (b ^ c)) | ((a ^ b) & (~a | ~c)));
    let high = vec4u(a ^ (d & ((a ^ b) | (a ^ c))), (b | c) & (b ^ (~a & d)), c & (a | b | ~d), ~d);
    return ${W}_from_planes(low, high, scale);
}
