#include ops/strided/gather/gather.wgsl

fn element(p: vec4u) -> f32 {
    let before = $BEFORE;
    #if KIND == 0
    let at = p - before;
    return select(0, x_at(min(at, x_shape() - 1)), all(at < x_shape()));
    #elif KIND == 1
    let last = vec4i(x_shape() - 1);
    return x_at(vec4u(last - abs(last - abs(vec4i(p - before)))));
    #else
    return x_at((p + (x_shape() - before % x_shape())) % x_shape());
    #end
}
