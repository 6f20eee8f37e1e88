#include ops/strided/gather/gather.wgsl
#include ops/strided/window.wgsl

fn element(place: vec4u) -> f32 {
    let p = place + $FIRST;
    #if AXES == 1
    return tap(p.z, vec3u(p.y, 0, 0), p.x).x;
    #else
    return tap(p.w / $OUT.z, vec3u(p.yz, p.w % $OUT.z), p.x).x;
    #end
}
