#include quant/bit_planes.wgsl

struct ${W}_Packed {
    bits: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index / 4));
}

// The bytes are 8 times the levels in mxfp4.c. The least exponent gives zero, as GPUs may flush such values anyway.
fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let a = packed.bits.x;
    let b = packed.bits.y;
    let c = packed.bits.z;
    let d = packed.bits.w;
    let high = vec4u(
        (a & (c | d)) ^ (b & (a | ~c)),
        (d & (a | b)) ^ (c & (~b | (a ^ d))),
        (b & c) ^ (d & (a | (b ^ c))),
        d & (a | b | c));
    let power = bitcast<f32>(((packed.scales >> (index % 4 * 8)) & 255) << 23);
    return ${W}_from_planes(vec4u(0, 0, 0, a & ~c), high, power * 0.0625);
}
