struct ${W}_Packed {
    nibbles: vec4u,
    scales: u32,
}

fn ${W}_fetch(index: u32) -> ${W}_Packed {
    return ${W}_Packed(${W}_vec4(index), ${W}_word(${PLANE1 * 4} + index / 2));
}

// With its top bit flipped, a nibble in the high half of a byte is 16 times its signed value.
fn ${W}_decode(packed: ${W}_Packed, index: u32) -> Piece {
    let top = vec4u(0xf0f0f0f0);
    let sign = vec4u(0x80808080);
    let low = ((packed.nibbles << vec4u(4)) & top) ^ sign;
    let high = (packed.nibbles & top) ^ sign;
    return Piece(low, high, vec2f(half_of(packed.scales, index) * 0.0625), vec2f());
}
