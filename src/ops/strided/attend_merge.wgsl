// Joins the blocks of attend_few.wgsl.
#include kernel/strided/places.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let size = blocks_shape().x - 4;
    let first = min((at.row * result_shape().x + at.column) / size * $SPLITS, blocks_shape().y - $SPLITS);
    var top = -3e38;
    var total = 0.0;
    var sum = vec4f();
    for (var split = 0u; split < $SPLITS; split++) {
        let start = (first + split) * (size + 4);
        let weight = blocks_four(start, size);
        let fades = exp(vec2f(top, weight.x) - max(top, weight.x));
        top = max(top, weight.x);
        total = total * fades.x + weight.y * fades.y;
        sum = sum * fades.x + blocks_four(start, at.column % size) * fades.y;
    }
    emit(at.row, at.column, true, lanes, sum * select(1 / total, 0, total == 0));
}
