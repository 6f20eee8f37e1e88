// A team of $TEAM threads for each row of `x`. Its members take turns, four columns each.
const TEAM_COLUMNS = ${4 * TEAM}u;

fn first_column() -> u32 {
    return thread % $TEAM * 4;
}

fn total(four: vec4f) -> f32 {
    return four.x + four.y + four.z + four.w;
}

// Teams past the last row repeat it, since all threads must reach each barrier.
fn run(group: u32, lanes: u32) {
    let wanted = group * ${THREADS / TEAM} + thread / $TEAM;
    let row = min(wanted, $TEAMS - 1);
    run_row(row, x_row(row), x_shape().x, wanted == row, lanes);
}
