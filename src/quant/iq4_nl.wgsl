#include quant/iq4_levels.wgsl

struct ${W}_Packed {
    bits: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> ${W}_Packed {
    return ${W}_Packed(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index / 2));
}

fn ${W}_decode(packed: ${W}_Packed, index: u32) -> Piece {
    return ${W}_levels(packed.bits, half_of(packed.scales, index));
}
