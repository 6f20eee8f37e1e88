#include ops/strided/gather/gather.wgsl

// WGSL promises little for angles past half a turn.
fn cosine_and_sine(radians: f32) -> vec2f {
    let turns = radians * 0.15915494309;
    let angle = (turns - round(turns)) * 6.283185307;
    return vec2f(cos(angle), sin(angle));
}

fn element(p: vec4u) -> f32 {
    let pairs = result_shape().x / 2;
    let both = cosine_and_sine(x_at(vec4u(p.y, 0, 0, 0)) * exp2(f32(p.x % max(pairs, 1)) * from_bits($LOG_STEP)));
    return select(0, select(both.y, both.x, p.x < pairs), p.x < 2 * pairs);
}
