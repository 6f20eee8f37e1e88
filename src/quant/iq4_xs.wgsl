#include quant/iq4_levels.wgsl

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let scale = bitcast<i32>(packed.scales << (index % 2 * 8)) >> 24;
    return ${W}_levels(packed.bits, unpack2x16float(packed.scales).x * f32(scale));
}
