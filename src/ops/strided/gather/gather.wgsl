// Calls the op's `fn element(place: vec4u) -> f32` once for each place of the result.
#include kernel/strided/places.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let first = place_of(at);
    var value = vec4f();
    for (var j = 0u; j < 4; j++) {
        let place = first + vec4u(j, 0, 0, 0);
        var next = 0.0;
        if (all(place < result_shape())) {
            next = element(place);
        }
        value = vec4f(value.yzw, next);
    }
    emit(at.row, at.column, true, lanes, value);
}
