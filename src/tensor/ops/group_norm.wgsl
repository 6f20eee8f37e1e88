// Applies the means and scales of group_moments.wgsl.
#include tensor/places.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let p = place_of(at);
    if (p.w < result_shape().w) {
        let centered = x_four(x_start(p.yzw), p.x) - moments_at(vec4u(0, p.zw, 0));
        emit(at.row, at.column, true, lanes, centered * moments_at(vec4u(1, p.zw, 0)));
    }
}
