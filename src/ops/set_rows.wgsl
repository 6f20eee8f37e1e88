// $ROW_IDS is as in ops/get_rows.wgsl.
#include $ROW_IDS

#if SCATTERS_BYTES
#include ops/quantize.wgsl
#else
fn $F(row: u32, column: u32, a: vec4f) {
    let to = ${F}_table_row(row);
    if (to < $TABLE_ROWS) {
        ${F}_target_store(to, column, a);
    }
}
#end
