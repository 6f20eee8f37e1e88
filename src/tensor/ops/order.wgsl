// A number that sorts as the float does, and gives NaNs a place too.
fn sort_key(value: f32) -> u32 {
    let raw = bitcast<u32>(value);
    let bits = select(raw, 0, raw == 0x80000000u);
    return bits ^ select(0x80000000u, 0xffffffffu, bits >= 0x80000000u);
}
