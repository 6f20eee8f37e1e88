// A number that sorts as the float does, with a NaN of either sign above all.
fn sort_key(value: f32) -> u32 {
    let raw = bitcast<u32>(value);
    let bits = select(raw, 0, raw == 0x80000000u);
    let key = bits ^ select(0x80000000u, 0xffffffffu, bits >= 0x80000000u);
    return select(key, 0xfffffffeu, (raw & 0x7fffffff) > 0x7f800000);
}
