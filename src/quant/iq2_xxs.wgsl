#include quant/codebook.wgsl

struct ${W}_Packed {
    words: vec2u,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_two_words($PLANE0, index),
        ${W}_word(${PLANE1 * 4} + index / 16));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let signs = ${W}_complete(vec4u(packed.words.y) >> vec4u(0, 7, 14, 21));
    let scale = f32((packed.words.y >> 28) * 2 + 1) * (half_of(packed.d, index / 8) * 0.125);
    return ${W}_from_eights(unsigned_bytes(packed.words.x), signs, vec2f(scale));
}
