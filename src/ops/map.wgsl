// A kernel of pointwise ops alone. They load their own operands.
#include $LOCATE

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    emit(at.row, at.column, true, lanes, vec4f());
}
