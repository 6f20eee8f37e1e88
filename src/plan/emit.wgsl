// Takes a heavy kernel's results through the ops that were fused with it.
fn emit(given_row: u32, given_column: u32, wanted: bool, lanes: u32, value: vec4f,
    #if TWIN
    twin: vec4f,
    #end
) {
    let live = wanted && given_row < $RESULT_ROWS && given_column < $RESULT_COLUMNS;
    #if WHOLE_BLOCKS
    // Idle threads still take part in reductions.
    let row = select(0, given_row, live);
    let whole_column = select(0, given_column, live);
    #else
    if (!live) {
        return;
    }
    let row = given_row;
    let whole_column = given_column;
    #end
$BRANCHES}
