struct ${W}_Packed {
    nibbles: vec4u,
    pairs: vec2u,
    scales: u32,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_vec4(index),
        ${W}_vec2(${PLANE1 * 2} + index),
        ${W}_word(${PLANE2 * 4} + index / 2),
        ${W}_word(${PLANE3 * 4} + index / 16));
}

// Six bits at the top of a byte, the first flipped, are 4 times their signed value.
fn ${W}_bytes(nibbles: vec4u, pairs: u32) -> vec4u {
    let spread = vec4u(pairs << 2, pairs, pairs >> 2, pairs >> 4) & vec4u(0x0c0c0c0c);
    return ((nibbles & vec4u(0xf0f0f0f0)) ^ vec4u(0x80808080)) | spread;
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let scales = bytes_to_floats(packed.scales >> (index % 2 * 16)).xy;
    let low = ${W}_bytes(packed.nibbles << vec4u(4), packed.pairs.x);
    let high = ${W}_bytes(packed.nibbles, packed.pairs.y);
    return Piece(low, high, scales * (half_of(packed.d, index / 8) * 0.25), vec2f());
}
