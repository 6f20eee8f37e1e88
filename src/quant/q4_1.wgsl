struct ${W}_Packed {
    nibbles: vec4u,
    header: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let header = unpack2x16float(packed.header);
    let bottom = vec4u(0x0f0f0f0f);
    return Piece(packed.nibbles & bottom, (packed.nibbles >> vec4u(4)) & bottom, header.xx, header.yy);
}
