// For each row of a mask: the first key that it shows, the end of those, and 1 if it has anything but zeros between the
// two. Causal masks, windows and padding have not, so attention need not read them.
#include ops/strided/rows.wgsl

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    var bounds = vec2u(); // the first counts from the row's end
    var zeros = 0u;
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        let four = x_four(start, column);
        #for i in 4
        if (column + $i < width && !(four[$i] <= -3e38)) {
            bounds = max(bounds, vec2u(width - column - $i, column + ${i + 1}));
            zeros += u32((bitcast<u32>(four[$i]) << 1) == 0);
        }
        #end
    }
    bounds = team_max(bounds, lanes);
    let first = width - bounds.x;
    let uneven = first + team_sum(zeros, lanes) < bounds.y;
    emit(row, 0, live && first_column() == 0, lanes, vec4f(f32(first), f32(bounds.y), f32(uneven), 0));
}
