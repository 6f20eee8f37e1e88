alias ${W}_Packed = vec4u;

fn ${W}_fetch(index: u32) -> vec4u {
    return ${W}_vec4(index);
}

fn ${W}_decode(packed: vec4u, index: u32) -> Piece {
    return Piece(halves_to_floats(packed.xy), halves_to_floats(packed.zw));
}
