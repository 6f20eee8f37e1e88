#include quant/five_bits.wgsl
#include quant/k_header.wgsl

struct ${W}_Packed {
    most: vec4u,
    rest: u32,
    header: vec4u,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index), ${W}_vec4($PLANE2 + index / 8));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = ${W}_scale_and_offset(packed.header, index);
    return ${W}_five_bits(packed.most, packed.rest, fields.x, 16 * fields.x + fields.y);
}
