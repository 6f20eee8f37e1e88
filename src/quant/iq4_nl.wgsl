#include quant/iq4_levels.wgsl

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    return ${W}_levels(packed.bits, half_of(packed.scales, index));
}
