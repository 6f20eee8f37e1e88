// Undoes store_five_bits. The bytes are 8 times the signed values.
fn ${W}_five_bits(most: vec4u, rest: u32, scale: f32, offset: f32) -> Piece {
    let tops = (most.xyz << vec3u(5)) & vec3u(0xe0e0e0e0);
    let high = vec4u(
        rest & 0xf8f8f8f8,
        tops.x | ((most.w << 3) & 0x18181818),
        tops.y | ((rest << 3) & 0x18181818),
        (tops.z | ((most.w << 2) & 0x10101010)) | ((rest << 1) & 0x08080808));
    return Piece(most & vec4u(0xf8f8f8f8), high, vec2f(scale * 0.125), vec2f(offset));
}
