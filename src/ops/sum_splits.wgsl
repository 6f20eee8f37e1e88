// Adds up the $SPLITS partial results of a product, which stand side by side.
#include kernel/quads.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    var sum = vec4f();
    #for split in SPLITS
    sum += x_load(min(at.row, $X_ROWS - 1), ${split * QUADS * 4} + at.column);
    #end
    emit(at.row, at.column, true, lanes, sum);
}
