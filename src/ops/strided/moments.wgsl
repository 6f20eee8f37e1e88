// What is made of a row's sum and its sum of squares. $KIND is a gnl_norm_kind, or one of these.
#let SUM = 3
#let MEAN = 4
#let MOMENTS = 5
#include ops/nan.wgsl
#include ops/strided/rows.wgsl

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    var sums = vec4f();
    #if KIND == 0 || KIND >= SUM
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        sums += x_four(start, column);
    }
    let sum = team_sum(total(sums), lanes);
    #else
    let sum = 0.0;
    #end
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
    let squares = team_sum(total(sums), lanes);
    #if KIND == MOMENTS
    emit(row, first_column(), live, lanes, vec4f(mean, squares / f32(width), 0, 0));
    #else
    #if KIND == 2
    let factor = 1 / keeping_nan(vec4f(squares), vec4f(max(sqrt(squares), from_bits($EPSILON))));
    #else
    let factor = 1 / sqrt(squares / f32(width) + from_bits($EPSILON));
    #end
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        emit(row, column, live, lanes, (x_four(start, column) - mean) * factor);
    }
    #end
    #end
}
