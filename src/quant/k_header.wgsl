// A piece's scale and offset, from what store_k_header wrote.
fn ${W}_scale_and_offset(header: vec4u, index: u32) -> vec2f {
    let d = unpack2x16float(header.x);
    let fields = select(header.y, header.z, (index & 4) != 0) >> (index % 4 * 8);
    let minimum = ((fields >> 6) & 3) | (((header.w >> (index % 8 * 4)) & 15) << 2);
    return vec2f(d.x * f32(fields & 63), -d.y * f32(minimum));
}
