#include kernel/strided/places.wgsl
#include ops/strided/gather/row_ids.wgsl
#include ops/table_quad.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let row = gather_table_row(at.row);
    var value = vec4f();
    if (row != gather_NO_ROW && place_of(at).w < result_shape().w) {
        value = table_quad(row, at.column);
    }
    emit(at.row, at.column, true, lanes, value);
}
