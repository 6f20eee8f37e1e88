struct ${W}_Packed {
    most: vec2u,
    rest: u32,
    header: vec4u,
}

fn ${W}_fetch(index: u32) -> $STORED {
    return $STORED(${W}_two_words(0, index), ${W}_word(${PLANE1 * 4} + index), ${W}_vec4($PLANE2 + index / 8));
}

// Values go to the top of a byte and scales to the top of a word, where their signs need no extending.
fn ${W}_decode(packed: $STORED, index: u32) -> Piece {
    let words = vec3u(packed.most, packed.rest);
    let first = words & vec3u(0xe0e0e0e0);
    let second = (words << vec3u(3)) & vec3u(0xe0e0e0e0);
    let last = ((packed.most << vec2u(6)) & vec2u(0xc0c0c0c0)) | ((words.zz << vec2u(5, 4)) & vec2u(0x20202020));

    let fields = select(packed.header.y, packed.header.z, (index & 4) != 0) << (index % 4 * 8);
    let nibble = (packed.header.w << (index % 8 * 4)) & 0xf0000000;
    let scales = vec2u(fields & 0xfc000000, nibble | ((fields << 2) & 0x0c000000));
    let scale = vec2f(bitcast<vec2i>(scales)) * bitcast<f32>(packed.header.x);
    return Piece(vec4u(first, second.x), vec4u(second.yz, last), scale, vec2f());
}
