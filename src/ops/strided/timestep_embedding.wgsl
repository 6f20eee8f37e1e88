#include ops/strided/gather/gather.wgsl
#include ops/strided/turns.wgsl

fn element(p: vec4u) -> f32 {
    let pairs = result_shape().x / 2;
    let both = turned(x_at(vec4u(p.y, 0, 0, 0)) * exp2(f32(p.x % max(pairs, 1)) * from_bits($LOG_STEP)));
    return select(0, select(both.y, both.x, p.x < pairs), p.x < 2 * pairs);
}
