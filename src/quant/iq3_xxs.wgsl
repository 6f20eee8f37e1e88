#include quant/codebook.wgsl

struct ${W}_Packed {
    entries: vec2u,
    fields: u32,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_two_words($PLANE0, index),
        ${W}_word(${PLANE1 * 4} + index),
        ${W}_word(${PLANE2 * 4} + index / 16));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let signs = ${W}_complete(vec4u(packed.fields) >> vec4u(0, 7, 14, 21));
    let low = ${W}_from_fours(unsigned_bytes(packed.entries.x), signs.xy);
    let high = ${W}_from_fours(unsigned_bytes(packed.entries.y), signs.zw);
    let scale = f32((packed.fields >> 28) * 2 + 1) * (half_of(packed.d, index / 8) * 0.25);
    return Piece(low, high, vec2f(scale), vec2f());
}
