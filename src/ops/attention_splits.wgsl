// Joins what ops/attention_decode.wgsl or ops/tensor_cores/attention.wgsl wrote for each split.
#let SPLIT_QUADS = HEAD_SIZE / 4 + 1

// `head` counts through the heads of all queries, and `column` within it.
fn joined(head: u32, column: u32) -> vec4f {
    let start = head * ${SPLITS * SPLIT_QUADS};
    var top = -1e30;
    #for s in SPLITS
    let weight$s = bitcast<vec2f>(partial_vec4(start + ${(s + 1) * SPLIT_QUADS - 1}).xy);
    let part$s = bitcast<vec4f>(partial_vec4(start + ${s * SPLIT_QUADS} + column / 4));
    top = max(top, weight$s.x);
    #end
    var sum = vec4f();
    var total = 0.0;
    #for s in SPLITS
    let fade$s = exp2(weight$s.x - top);
    sum += part$s * fade$s;
    total += weight$s.y * fade$s;
    #end
    return sum / max(total, 1e-30);
}
