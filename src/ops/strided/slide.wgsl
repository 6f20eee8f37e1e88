// Pooling, and the convolutions that are too small or too narrow for tiles. $KIND is a gnl_pool_kind without `weights`.
#include ops/strided/gather/gather.wgsl
#include ops/nan.wgsl
#include ops/strided/window.wgsl

fn element(p: vec4u) -> f32 {
    #if AXES == 1
    let spot = vec3u(p.x, 0, 0);
    let plane = p.yz;
    #elif AXES == 2
    let spot = vec3u(p.xy, 0);
    let plane = p.zw;
    #else
    let spot = p.xyz;
    let plane = vec2u(p.w % $OUT.w, p.w / $OUT.w);
    #end
    var sum = vec2f();
    var top = from_bits(0xff7fffffu);
    for (var i = 0u; i < $DEPTH; i++) {
        let seen = tap(plane.y, spot, plane.x * $DEPTH * $DEPTHWISE + i);
        #if WEIGHTS
        sum += seen * weights_at(vec4u(i, plane.x, 0, 0));
        #else
        sum += seen;
        top = select(top, seen.x, seen.y > 0 && (seen.x > top || is_nan(seen.xxxx).x));
        #end
    }
    #if WEIGHTS
    return sum.x;
    #else
    return vec3f(top, sum.x / f32($DEPTH), sum.x / max(sum.y, 1))[$KIND];
    #end
}
