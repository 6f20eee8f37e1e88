struct ${W}_Packed {
    pairs: vec2u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_two_words(0, index), ${W}_word(${PLANE1 * 4} + index / 16));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let scale = vec2f(half_of(packed.scales, index / 8));
    return Piece(pairs_to_bytes(packed.pairs.x), pairs_to_bytes(packed.pairs.y), scale, -scale);
}
