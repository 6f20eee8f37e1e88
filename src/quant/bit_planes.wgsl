// For formats whose nibbles stand for arbitrary bytes. WGSL has no byte shuffle, so the lookup is done on bit planes:
// each bit of the byte is a Boolean function of the nibble's four bits, computed for all 32 values at once.

// Swaps the upper fields of `a` with the lower fields of `b`.
fn ${W}_exchange(a: vec4u, b: vec4u, shift: u32, lower: u32) -> array<vec4u, 2> {
    return array(
        (a & vec4u(lower)) | ((b << vec4u(shift)) & vec4u(~lower)),
        ((a >> vec4u(shift)) & vec4u(lower)) | (b & vec4u(~lower)));
}

// Transposes planes 0 to 3 and 4 to 7 into bytes.
fn ${W}_from_planes(low: vec4u, high: vec4u, scale: f32) -> Piece {
    let a = ${W}_exchange(low, high, 4, 0x0f0f0f0f);
    let b = ${W}_exchange(vec4u(a[0].xy, a[1].xy), vec4u(a[0].zw, a[1].zw), 2, 0x33333333);
    let c = ${W}_exchange(vec4u(b[0].xz, b[1].xz), vec4u(b[0].yw, b[1].yw), 1, 0x55555555);
    return Piece(vec4u(c[0].x, c[1].x, c[0].z, c[1].z), vec4u(c[0].y, c[1].y, c[0].w, c[1].w), vec2f(scale), vec2f());
}
