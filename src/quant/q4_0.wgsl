struct ${W}_Packed {
    nibbles: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index / 2));
}

// A signed nibble in the high half of a byte is 16 times its value.
fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let top = vec4u(0xf0f0f0f0);
    let low = (packed.nibbles << vec4u(4)) & top;
    return Piece(low, packed.nibbles & top, vec2f(half_of(packed.scales, index) * 0.0625), vec2f());
}
