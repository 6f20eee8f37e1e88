alias ${W}_Packed = Piece;

fn ${W}_fetch(index: u32) -> Piece {
    return Piece(bitcast<vec4f>(${W}_vec4(2 * index)), bitcast<vec4f>(${W}_vec4(2 * index + 1)));
}

fn ${W}_decode(packed: Piece, index: u32) -> Piece {
    return packed;
}
