#include ops/strided/gather/gather.wgsl

// The weight of a pixel whose centre is `distance` away.
fn weigh(distance: f32) -> f32 {
    let d = abs(distance);
    #if FILTER == 3
    return select(((-0.75 * d + 3.75) * d - 6) * d + 3, (1.25 * d - 2.25) * d * d + 1, d <= 1);
    #else
    return max(1 - d, 0);
    #end
}

fn element(p: vec4u) -> f32 {
    let nearest = p * $FROM / $TO;
    #if FILTER == 0
    return x_at(min(nearest, x_shape() - 1));
    #else
    let step = vec2f($FROM.xy) / vec2f($TO.xy);
    let shift = ${1 - ALIGN_CORNERS} * 0.5;
    let centre = (vec2f(p.xy) + shift) * step - shift;
    let last_pixel = vec2i(x_shape().xy - 1);
    #if FILTER == 2
    let reach = max(step, vec2f(1));
    let first = max(vec2i(floor(centre - reach)) + 1, vec2i());
    let last = min(vec2i(floor(centre + reach)), last_pixel);
    #else
    let reach = vec2f(1);
    let first = vec2i(floor(centre)) - ${FILTER == 3};
    let last = first + ${FILTER};
    #end
    var sum = vec2f();
    for (var y = first.y; y <= last.y; y++) {
        for (var x = first.x; x <= last.x; x++) {
            let distance = (vec2f(vec2i(x, y)) - centre) / reach;
            let pixel = x_at(vec4u(vec2u(clamp(vec2i(x, y), vec2i(), last_pixel)), nearest.zw));
            sum += vec2f(pixel, 1) * (weigh(distance.x) * weigh(distance.y));
        }
    }
    return sum.x / sum.y;
    #end
}
