struct ${W}_Packed {
    pairs: vec2u,
    fields: u32,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_two_words(0, index),
        ${W}_word(${PLANE1 * 4} + index / 2),
        ${W}_word(${PLANE2 * 4} + index / 8));
}

// The fields are converted where they lie, and the factors make up for it.
fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = vec4f(vec4u(packed.fields >> (index % 2 * 16)) & vec4u(0xf, 0xf00, 0xf0, 0xf000));
    let scaled = unpack2x16float(packed.d).xxyy * vec4f(1, 0x1p-8, -0x1p-4, -0x1p-12) * fields;
    return Piece(pairs_to_bytes(packed.pairs.x), pairs_to_bytes(packed.pairs.y), scaled.xy, scaled.zw);
}
