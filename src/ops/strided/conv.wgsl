// A convolution as a product, whose left matrix is never stored: it has a row for each spot of the window. A line of
// spots is padded to whole quads.
#include ops/strided/window.wgsl

fn left(batch: u32, m: u32, k: u32) -> mat2x4f {
    let spot = vec3u(m % $LINE, m / $LINE % $OUT.y, m / $LINE / $OUT.y);
    return mat2x4f(
        #for i in 8
        tap(batch, spot, k + $i).x,
        #end
    );
}

fn right(batch: u32, n: u32, k: u32) -> mat2x4f {
    return weights_eight(weights_start(vec3u(n, 0, 0)), k);
}

fn put(batch: u32, m: u32, n: u32, lanes: u32, four: vec4f) {
    emit((batch * $N + n) * $OUT.y * $OUT.z + m / $LINE, m % $LINE, m < $M && n < $N, lanes, four);
}
