#include kernel/quads.wgsl

fn table_quad(row: u32, column: u32) -> vec4f {
    #if WEIGHTS
    let index = row * $PIECES + column / $PIECE;
    let packed = w0_fetch(index);
    var value = vec4f();
    #for j in PIECE / 4
    if (column % $PIECE == ${4 * j}) {
        value = w0_four$j(packed, index);
    }
    #end
    return value;
    #else
    return table_load(row, column);
    #end
}

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let id = ids_word(at.row) - $FIRST_ID;
    var value = vec4f();
    if (id < $TABLE_ROWS && at.column < ${QUADS * 4}) {
        value = table_quad(id, at.column);
    }
    emit(at.row, at.column, true, lanes, value);
}
