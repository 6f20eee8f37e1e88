// $ROW_IDS is ops/row_ids.wgsl, or its like for batches.
#include $LOCATE
#include $ROW_IDS
#include ops/table_quad.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let row = ${F}_table_row(at.row);
    var value = vec4f();
    if (row < $TABLE_ROWS && at.column < $TABLE_COLUMNS) {
        value = table_quad(row, at.column);
    }
    emit(at.row, at.column, true, lanes, value);
}
