#include quant/k_header.wgsl

struct ${W}_Packed {
    nibbles: vec4u,
    header: vec4u,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_vec4($PLANE1 + index / 8));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = ${W}_scale_and_offset(packed.header, index);
    let bottom = vec4u(0x0f0f0f0f);
    return Piece(packed.nibbles & bottom, (packed.nibbles >> vec4u(4)) & bottom, fields.xx, fields.yy);
}
