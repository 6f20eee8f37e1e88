// Joins the splits of ops/attention_decode.wgsl or ops/tensor_cores/attention.wgsl.
#include kernel/quads.wgsl
#let SPLIT_QUADS = HEAD_SIZE / 4 + 1

fn run(group: u32, lanes: u32) {
    let at = locate(group);
    let column = min(at.column, ${QUADS * 4 - 4});
    let start = (min(at.row, ${QUERY_ROWS - 1}) * $HEADS + column / $HEAD_SIZE) * ${SPLITS * SPLIT_QUADS};
    var top = -1e30;
    #for s in SPLITS
    let weight$s = bitcast<vec2f>(partial_vec4(start + ${(s + 1) * SPLIT_QUADS - 1}).xy);
    let part$s = bitcast<vec4f>(partial_vec4(start + ${s * SPLIT_QUADS} + column % $HEAD_SIZE / 4));
    top = max(top, weight$s.x);
    #end
    var sum = vec4f();
    var total = 0.0;
    #for s in SPLITS
    let fade$s = exp2(weight$s.x - top);
    sum += part$s * fade$s;
    total += weight$s.y * fade$s;
    #end
    emit(at.row, at.column, true, lanes, sum / max(total, 1e-30));
}
