#include kernel/quads.wgsl
#include ops/attention_splits.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let column = min(at.column, ${QUADS * 4 - 4});
    let head = min(at.row, ${QUERY_ROWS - 1}) * $HEADS + column / $HEAD_SIZE;
    emit(at.row, at.column, true, lanes, joined(head, column % $HEAD_SIZE));
}
