// A query's row of splits holds the heads of all batches.
#include kernel/strided/places.wgsl
#include ops/attention_splits.wgsl

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let p = min(place_of(at), result_shape() - 1);
    let head = (p.y * result_shape().z + p.z) * $HEADS + at.column / $VALUE_SIZE;
    emit(at.row, at.column, true, lanes, joined(head, at.column % $VALUE_SIZE));
}
