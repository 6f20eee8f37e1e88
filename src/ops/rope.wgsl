// RoPE. A pair of values turns by its step for each position, and a whole turn is 2^32. That product wraps in integers,
// so it stays exact at any position, and within the range where sin and cos are precise.
//
// The steps come from a model's table (ops/rope_table.wgsl), or from a formula (ops/strided/rotary.wgsl).
fn ${F}_turn_pairs(pairs: vec4f, steps: vec2u, positions: vec2u, factors: vec2f) -> vec4f {
    let angle = vec2f(bitcast<vec2i>(steps * positions)) * (6.283185307179586 / 4294967296.0);
    let cosine = cos(angle) * factors;
    let sine = sin(angle) * factors;
    return pairs * cosine.xxyy + pairs.yxwz * vec4f(-sine.x, sine.x, -sine.y, sine.y);
}
