#include kernel/quads.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let range = ranges_word(at.row);
    let first = range >> 16;
    let end = min((range + 1) & 0xffff, $X_ROWS);
    var sum = vec4f();
    for (var row = first; row < end; row++) {
        sum += x_load(row, at.column);
    }
    emit(at.row, at.column, true, lanes, sum / f32(max(end - first, 1)));
}
