// For the IQ2 and IQ3 formats: magnitudes from the codebook, which lies before the planes, and a bit per sign.

// Negates the bytes chosen by the low bytes of `signs`. No magnitude is zero, so nothing carries.
fn ${W}_negate(magnitudes: vec4u, signs: vec2u) -> vec4u {
    let nibbles = (signs.xxyy >> vec4u(0, 4, 0, 4)) & vec4u(15);
    let ones = (nibbles * 0x00204081) & vec4u(0x01010101);
    return (magnitudes ^ (ones * 255)) + ones;
}

// Where only 7 signs of 8 are stored, the last one makes their count even.
fn ${W}_complete(signs: vec4u) -> vec4u {
    let seven = signs & vec4u(127);
    return seven | (countOneBits(seven) << vec4u(7));
}

fn ${W}_from_eights(entries: vec4u, signs: vec4u, scale: vec2f) -> Piece {
    let low = vec4u(${W}_two_words(0, entries.x), ${W}_two_words(0, entries.y));
    let high = vec4u(${W}_two_words(0, entries.z), ${W}_two_words(0, entries.w));
    return Piece(${W}_negate(low, signs.xy), ${W}_negate(high, signs.zw), scale, vec2f());
}

fn ${W}_from_fours(entries: vec4u, signs: vec2u) -> vec4u {
    return ${W}_negate(
        vec4u(${W}_word(entries.x), ${W}_word(entries.y), ${W}_word(entries.z), ${W}_word(entries.w)), signs);
}
