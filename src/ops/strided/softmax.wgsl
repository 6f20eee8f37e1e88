#include kernel/strided/places.wgsl
#include ops/strided/rows.wgsl
#include ops/strided/scores.wgsl

fn scores_at(start: u32, at: vec3u, column: u32) -> vec4f {
    return score_of(x_four(start, column), mask_of(at, column));
}

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    let at = (place_of(Quad(row, 0)) + $FIRST).yzw;
    let sink = sink_of(at.y);
    var top = sink;
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        top = max(top, largest(scores_at(start, at, column)));
    }
    top = team_max(top, lanes);
    var sums = vec4f();
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        sums += weights_of(scores_at(start, at, column), vec4f(top));
    }
    let factor = reciprocal_or_zero(team_sum(total(sums), lanes) + weight_of(sink, top));
    for (var column = first_column(); column < width; column += TEAM_COLUMNS) {
        #if LOGARITHM
        emit(row, column, live, lanes, scores_at(start, at, column) - top + log(factor));
        #else
        emit(row, column, live, lanes, weights_of(scores_at(start, at, column), vec4f(top)) * factor);
        #end
    }
}
