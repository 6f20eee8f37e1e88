// min, max and clamp may drop a NaN, and a compiler may assume that floats hold none. So these look at the bits.
fn is_nan(x: vec4f) -> vec4<bool> {
    return (bitcast<vec4u>(x) & vec4u(0x7fffffff)) > vec4u(0x7f800000);
}

fn keeping_nan(x: vec4f, value: vec4f) -> vec4f {
    return select(value, x, is_nan(x));
}
