#include quant/codebook.wgsl

struct ${W}_Packed {
    words: vec2u,
    scales: u32,
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_two_words($PLANE0, index),
        ${W}_word(${PLANE1 * 4} + index / 4),
        ${W}_word(${PLANE2 * 4} + index / 16));
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = packed.words.xxyy >> vec4u(0, 16, 0, 16);
    let scales = (vec2u(packed.scales >> (index % 4 * 8)) >> vec2u(0, 4)) & vec2u(15);
    let scale = vec2f(scales * 2 + 1) * (half_of(packed.d, index / 8) * 0.125);
    return ${W}_from_eights(fields & vec4u(511), ${W}_complete(fields >> vec4u(9)), scale);
}
