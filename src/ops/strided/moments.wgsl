// A row's sum, its mean, or its mean and variance. $KIND is one of these.
#let SUM = 0
#let MEAN = 1
#include ops/strided/rows.wgsl

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    var sums = vec4f();
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        sums += x_four(start, column);
    }
    let sum = team_sum(total(sums), lanes);
    let mean = sum / f32(width);

    #if KIND == SUM
    emit(row, first_column(), live, lanes, vec4f(sum));
    #elif KIND == MEAN
    emit(row, first_column(), live, lanes, vec4f(mean));
    #else
    sums = vec4f();
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        let centered = select(vec4f(), x_four(start, column) - mean, column + vec4u(0, 1, 2, 3) < vec4u(width));
        sums += centered * centered;
    }
    emit(row, first_column(), live, lanes, vec4f(mean, team_sum(total(sums), lanes) / f32(width), 0, 0));
    #end
}
