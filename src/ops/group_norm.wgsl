// A team of threads for each group of $SIZE columns. The mean goes first, so that a large one costs no precision.
fn run(group: u32, lanes: u32) {
    let in_tile = group % $GROUPS_PER_TILE * ${THREADS / TEAM} + thread / $TEAM;
    let row = group / $GROUPS_PER_TILE * $TILE_ROWS + in_tile / $ROW_GROUPS;
    let live = in_tile < ${TILE_ROWS * ROW_GROUPS} && row < $X_ROWS;
    let safe_row = min(row, ${X_ROWS - 1});
    let start = in_tile % $ROW_GROUPS * $SIZE;
    let own = thread % $TEAM * 4;

    var mean = 0.0;
    #if CENTERED
    for (var column = own; column < $SIZE; column += ${TEAM * 4}) {
        mean += dot(x_load(safe_row, start + column), vec4f(1));
    }
    mean = group_sum(mean, lanes) / $SIZE;
    #end
    var squares = 0.0;
    for (var column = own; column < $SIZE; column += ${TEAM * 4}) {
        let quad = x_load(safe_row, start + column) - mean;
        squares += dot(quad, quad);
    }
    let scale = inverseSqrt(group_sum(squares, lanes) / $SIZE + bitcast<f32>(${EPSILON}u));
    for (var first = 0u; first < $SIZE; first += ${TEAM * 4}) {
        let column = start + first + own;
        emit(row, column, live && first + own < $SIZE, lanes, (x_load(safe_row, column) - mean) * scale);
    }
}
