// Each member of a team sums a stretch of the row, learns what lies before it, and walks it again.
#include ops/strided/rows.wgsl

var<workgroup> stretch_sums: array<f32, $THREADS>;

fn run_row(row: u32, start: u32, width: u32, live: bool, lanes: u32) {
    let stretch = ((width - 1) / TEAM_COLUMNS + 1) * 4;
    let first = thread % $TEAM * stretch;
    let end = min(first + stretch, width);
    var before = 0.0;
    #if TEAM > 1
    var sums = vec4f();
    for (var column = first; column < end; column += 4) {
        sums += x_four(start, column);
    }
    stretch_sums[thread] = total(sums);
    workgroupBarrier();
    for (var member = thread - thread % $TEAM; member < thread; member++) {
        before += stretch_sums[member];
    }
    #end
    for (var column = first; column < end; column += 4) {
        let four = x_four(start, column);
        let running = vec4f(four.x, four.x + four.y, four.x + four.y + four.z, total(four)) + before;
        emit(row, column, live, lanes, running);
        before = running.w;
    }
}
