// Sums the frames that cover each sample. A row of `x` is one frame of each channel.
#include ops/strided/gather/gather.wgsl

fn element(p: vec4u) -> f32 {
    let size = x_shape().x / result_shape().y;
    let at = p.x + $PADDING;
    var sum = 0.0;
    for (var within = at % $STRIDE; within < min(size, at + 1); within += $STRIDE) {
        let frame = (at - within) / $STRIDE;
        if (frame < x_shape().y) {
            sum += x_at(vec4u(p.y * size + within, frame, p.zw));
        }
    }
    return sum;
}
