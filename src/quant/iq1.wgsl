// IQ1_S, and with $HALF_SCALES, IQ1_M. The codebook lies before the planes.
struct ${W}_Packed {
    entries: u32,
    fields: u32,
    #if HALF_SCALES
    scales: u32,
    #end
    d: u32,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(
        ${W}_word(${PLANE0 * 4} + index),
        ${W}_word(${PLANE1 * 4} + index / 2),
        #if HALF_SCALES
        ${W}_word(${PLANE2 * 4} + index / 4),
        ${W}_word(${PLANE3 * 4} + index / 16));
        #else
        ${W}_word(${PLANE2 * 4} + index / 16));
        #end
}

// 16 values, times 8.
fn ${W}_bytes(entries: vec2u, down: vec2<bool>) -> vec4u {
    let moves = select(vec2u(0x01010101), vec2u(0xfefefeff), down);
    let levels = vec4u(${W}_two_words(0, entries.x), ${W}_two_words(0, entries.y));
    return (levels + moves.xxyy) ^ vec4u(0x80808080);
}

fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let fields = vec4u(packed.fields >> (index % 2 * 16));
    #if HALF_SCALES
    let tops = fields >> vec4u(0, 4, 8, 12);
    let down = (tops & vec4u(8)) != vec4u();
    let scales = vec2u(packed.scales >> (index % 4 * 8)) >> vec2u(0, 3);
    #else
    let tops = fields >> vec4u(0, 3, 6, 9);
    let down = (fields & vec4u(0x8000)) != vec4u();
    let scales = fields.xx >> vec2u(12);
    #end
    let entries = unsigned_bytes(packed.entries) | ((tops & vec4u(7)) << vec4u(8));
    let scale = vec2f((scales & vec2u(7)) * 2 + 1) * (half_of(packed.d, index / 8) * 0.125);
    return Piece(${W}_bytes(entries.xy, down.xy), ${W}_bytes(entries.zw, down.zw), scale, vec2f());
}
