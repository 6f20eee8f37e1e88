// A norm of each group of $SIZE columns, of which a row has $ROW_GROUPS. A team of threads takes a group, and its members
// take turns along it. Up to $OWN_QUADS quads each stay in registers; with 0, every pass reads them again.
//
//     group 0                               group 1
//     | member 0 | 1 | ... | 0 | 1 | ... |  | member 0 | 1 | ... | 0 | 1 | ... |      a box is four columns
//       team 0                                team 1
#let TEAM_COLUMNS = 4 * TEAM
#if BY_LENGTH
#include ops/nan.wgsl
#end

var<private> x_row_index: u32;
var<private> group_start: u32;

fn quad_at(column: u32) -> vec4f {
    return x_load(x_row_index, group_start + column);
}

fn within_group(column: u32, quad: vec4f) -> vec4f {
    return select(vec4f(), quad, column + vec4u(0, 1, 2, 3) < vec4u($SIZE));
}

fn squared_length(quad: vec4f) -> f32 {
    return dot(quad, quad);
}

fn run(group: u32, lanes: u32) {
    let in_tile = group % $GROUPS_PER_TILE * ${THREADS / TEAM} + thread / $TEAM;
    let row = group / $GROUPS_PER_TILE * $TILE_ROWS + in_tile / $ROW_GROUPS;
    // Teams with no group repeat another's work, since all threads must reach each barrier.
    let live = in_tile < ${TILE_ROWS * ROW_GROUPS} && row < $X_ROWS;
    x_row_index = min(row, $X_ROWS - 1);
    group_start = in_tile % $ROW_GROUPS * $SIZE;
    let own = thread % $TEAM * 4;
    #for q in OWN_QUADS
    let column$q = ${q * TEAM_COLUMNS} + own;
    let quad$q = quad_at(column$q);
    #end

    // The mean goes first, so that a large one costs no precision.
    var mean = 0.0;
    #if CENTERED
    #for q in OWN_QUADS
    mean += dot(within_group(column$q, quad$q), vec4f(1));
    #end
    #if !OWN_QUADS
    for (var column = own; column < $SIZE; column += $TEAM_COLUMNS) {
        mean += dot(within_group(column, quad_at(column)), vec4f(1));
    }
    #end
    mean = team_sum(mean, lanes) / f32($SIZE);
    #end

    var squares = 0.0;
    #for q in OWN_QUADS
    squares += squared_length(within_group(column$q, quad$q - mean));
    #end
    #if !OWN_QUADS
    for (var column = own; column < $SIZE; column += $TEAM_COLUMNS) {
        squares += squared_length(within_group(column, quad_at(column) - mean));
    }
    #end
    squares = team_sum(squares, lanes);
    #if BY_LENGTH
    let scale = 1 / keeping_nan(vec4f(squares), vec4f(max(sqrt(squares), $EPSILON)));
    #else
    let scale = inverseSqrt(squares / f32($SIZE) + $EPSILON);
    #end

    #for q in OWN_QUADS
    emit(row, group_start + column$q, live && column$q < $SIZE, lanes, (quad$q - mean) * scale);
    #end
    #if !OWN_QUADS
    for (var first = 0u; first < $SIZE; first += $TEAM_COLUMNS) {
        let column = first + own;
        emit(row, group_start + column, live && column < $SIZE, lanes, (quad_at(column) - mean) * scale);
    }
    #end
}
