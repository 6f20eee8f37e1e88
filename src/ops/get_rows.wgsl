#include kernel/quads.wgsl
#include ops/table_quad.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let id = ids_word(at.row) - $FIRST_ID;
    var value = vec4f();
    if (id < $TABLE_ROWS && at.column < ${QUADS * 4}) {
        value = table_quad(id, at.column);
    }
    emit(at.row, at.column, true, lanes, value);
}
