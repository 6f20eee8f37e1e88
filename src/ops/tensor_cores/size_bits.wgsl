// The largest magnitude of four, as bits, so that a NaN is the largest of all.
fn size_of(quad: vec4f) -> u32 {
    let size = bitcast<vec4u>(quad) & vec4u(0x7fffffff);
    return max(max(size.x, size.y), max(size.z, size.w));
}
