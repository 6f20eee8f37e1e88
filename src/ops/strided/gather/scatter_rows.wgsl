#include ops/strided/gather/row_ids.wgsl

fn $F(row: u32, column: u32, a: vec4f) {
    let to = ${F}_table_row(row);
    if (to != ${F}_NO_ROW) {
        ${F}_target_store(to, column, a);
    }
}
