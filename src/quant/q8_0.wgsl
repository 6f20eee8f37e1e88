struct ${W}_Packed {
    low: vec4u,
    high: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_vec4($PLANE1 + index), ${W}_word(${PLANE2 * 4} + index / 2));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    return Piece(packed.low, packed.high, vec2f(half_of(packed.scales, index)), vec2f());
}
