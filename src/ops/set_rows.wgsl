// The target's row for a source row; past its end when there is none.
fn ${F}_target_of(row: u32) -> u32 {
    let id = ${F}_ids_word(row);
    #if RING
    return select(id % $TABLE_ROWS, id, id == 0xffffffff);
    #else
    return id;
    #end
}

#if SCATTERS_BYTES
#include ops/quantize.wgsl
#else
fn $F(row: u32, column: u32, a: vec4f) {
    let id = ${F}_target_of(row);
    if (id < $TABLE_ROWS) {
        ${F}_target_store(id, column, a);
    }
}
#end
