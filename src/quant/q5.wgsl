// Q5_0, and with $OFFSETS, Q5_1.
#include quant/five_bits.wgsl

struct ${W}_Packed {
    most: vec4u,
    rest: u32,
    header: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_vec4(index),
        ${W}_word(${PLANE1 * 4} + index),
        ${W}_word(${PLANE2 * 4} + index / ${2 - OFFSETS}));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    #if OFFSETS
    let header = unpack2x16float(packed.header);
    return ${W}_five_bits(packed.most, packed.rest, header.x, 16 * header.x + header.y);
    #else
    return ${W}_five_bits(packed.most, packed.rest, half_of(packed.header, index), 0);
    #end
}
