#include quant/codebook.wgsl

struct ${W}_Packed {
    words: vec2u,
    fields: u32,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_two_words($PLANE0, index),
        ${W}_word(${PLANE1 * 4} + index / 2),
        ${W}_word(${PLANE2 * 4} + index / 16));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = packed.fields >> (index % 2 * 16);
    let entries = unsigned_bytes(packed.words.x) | ((vec4u(fields) << vec4u(8, 6, 4, 2)) & vec4u(0x300));
    let scales = (vec2u(fields) >> vec2u(8, 12)) & vec2u(15);
    let scale = vec2f(scales * 2 + 1) * (half_of(packed.d, index / 8) * 0.125);
    return ${W}_from_eights(entries, unsigned_bytes(packed.words.y), scale);
}
