// A gnl_scores. A hidden key scores LOWEST, which stands for the minus infinity that a shader may not name.
const LOWEST = -3e38;
#include ops/nan.wgsl

// `at` is a query, its head and its batch.
fn mask_of(at: vec3u, key: u32) -> vec4f {
    var added = vec4f();
    #if MASK
    added = mask_four(mask_start(at % mask_shape().yzw), key);
    #end
    #if SLOPED
    let first_heads = f32(1u << firstLeadingBit($HEADS));
    let steps = select(f32(at.y) + 1, f32(at.y) - first_heads + 0.5, f32(at.y) >= first_heads);
    added *= exp2(-from_bits($ALIBI) * steps / first_heads);
    #end
    return select(vec4f(LOWEST), added, key + vec4u(0, 1, 2, 3) < vec4u($KEYS));
}

fn score_of(raw: vec4f, added: vec4f) -> vec4f {
    var score = raw * from_bits($SCALE);
    #if CAPPED
    let cap = from_bits($SOFT_CAP);
    score = keeping_nan(score, cap * tanh(clamp(score / cap, vec4f(-10), vec4f(10))));
    #end
    return select(score + added, vec4f(LOWEST), added <= vec4f(LOWEST));
}

fn sink_of(head: u32) -> f32 {
    #if SINKS
    let sink = vec4f(sinks_at(vec4u(head, 0, 0, 0)));
    return keeping_nan(sink, max(sink, vec4f(LOWEST))).x;
    #else
    return LOWEST;
    #end
}

fn weights_of(scores: vec4f, top: vec4f) -> vec4f {
    return select(exp(scores - top), vec4f(), scores <= vec4f(LOWEST));
}

fn weight_of(score: f32, top: f32) -> f32 {
    return weights_of(vec4f(score), vec4f(top)).x;
}

fn largest(four: vec4f) -> f32 {
    return max(max(four.x, four.y), max(four.z, four.w));
}

fn reciprocal_or_zero(sum: f32) -> f32 {
    return select(1 / sum, 0, sum == 0);
}
