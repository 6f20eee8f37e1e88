#include quant/iq4_levels.wgsl

struct ${W}_Packed {
    bits: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> ${W}_Packed {
    return ${W}_Packed(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index / 2));
}

fn ${W}_decode(packed: ${W}_Packed, index: u32) -> Piece {
    let scale = bitcast<i32>(packed.scales << (index % 2 * 8)) >> 24;
    return ${W}_levels(packed.bits, unpack2x16float(packed.scales).x * f32(scale));
}
