#include quant/codebook.wgsl

struct ${W}_Packed {
    entries: vec2u,
    signs: u32,
    fields: u32,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_two_words($PLANE0, index),
        ${W}_word(${PLANE1 * 4} + index),
        ${W}_word(${PLANE2 * 4} + index / 2),
        ${W}_word(${PLANE3 * 4} + index / 16));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = packed.fields >> (index % 2 * 16);
    let low = unsigned_bytes(packed.entries.x) | ((vec4u(fields) << vec4u(8, 7, 6, 5)) & vec4u(256));
    let high = unsigned_bytes(packed.entries.y) | ((vec4u(fields) << vec4u(4, 3, 2, 1)) & vec4u(256));
    let signs = unsigned_bytes(packed.signs);
    let scale = f32(((fields >> 8) & 15) * 2 + 1) * half_of(packed.d, index / 8);
    return Piece(${W}_from_fours(low, signs.xy), ${W}_from_fours(high, signs.zw), vec2f(scale), vec2f());
}
