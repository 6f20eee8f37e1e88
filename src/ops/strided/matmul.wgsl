// The operands of a batched product: 8 columns from `k`, of row `m` or `n`.
fn matrix_of(batch: u32) -> vec2u {
    return vec2u(batch % b_shape().z, batch / b_shape().z);
}

fn left(batch: u32, m: u32, k: u32) -> mat2x4f {
    return a_eight(a_start(vec3u(m, matrix_of(batch) / (b_shape().zw / a_shape().zw))), k);
}

fn right(batch: u32, n: u32, k: u32) -> mat2x4f {
    return b_eight(b_start(vec3u(n, matrix_of(batch))), k);
}

fn put(batch: u32, m: u32, n: u32, lanes: u32, four: vec4f) {
    emit(batch * $N + n, m, n < $N, lanes, four);
}

#if !TILED
#include ops/strided/product_dots.wgsl
#end
