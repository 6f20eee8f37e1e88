// Joins the means and variances of a group's channels. Each channel gets what to add, and what to multiply by.
#include ops/strided/gather/gather.wgsl

fn element(p: vec4u) -> f32 {
    let channels = result_shape().y;
    let first = p.z * channels + p.y - p.y % $GROUP;
    let end = min(first + $GROUP, (p.z + 1) * channels);
    var mean = 0.0;
    for (var i = first; i < end; i++) {
        mean += x_element(2 * i);
    }
    mean /= f32(end - first);
    var variance = 0.0;
    for (var i = first; i < end; i++) {
        let apart = x_element(2 * i) - mean;
        variance += x_element(2 * i + 1) + apart * apart;
    }
    return select(-mean, 1 / sqrt(variance / f32(end - first) + from_bits($EPSILON)), p.x == 1);
}
