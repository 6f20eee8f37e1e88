// Four columns of `table`, or with $WEIGHTS of `w0`.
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
