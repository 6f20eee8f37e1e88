// $WINDOW is the first piece, and then the strides of axes 1 to 3 in pieces.
#include kernel/strided/places.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let place = min(place_of(at), result_shape() - 1);
    let index = dot(vec4u(1, place.yzw), $WINDOW) + at.column / $PIECE;
    let packed = w0_fetch(index);
    var value = vec4f();
    #for j in PIECE / 4
    if (at.column % $PIECE == ${4 * j}) {
        value = w0_four$j(packed, index);
    }
    #end
    emit(at.row, at.column, true, lanes, value);
}
