// The operands of ops/tensor_cores/matmul.wgsl from `left`, `right` and `put`. One of the two holds F16 values,
// and the other is scaled to fit: the right one if $SCALES_RIGHT.
#include ops/tensor_cores/half_range.wgsl
#define token_chunk rounded($A, $SCALES_RIGHT == 1)
#define token_scale 1.0
#define put_results put_live(matrix, $B, $A, $C, lanes,

var<private> matrix: u32; // of the batch
#for i in WEIGHT_LOADS
var<private> left_row$i: u32;
var<private> left$i: mat2x4f;
var<private> decoded$i: array<vec4u, 1>;
#end
#for i in TOKEN_LOADS
var<private> right_row$i: u32;
var<private> x$i: mat2x4f;
#end

// An infinity stays one at any scale, and must not cost its neighbours their precision.
fn finite_size(four: vec4f) -> vec4f {
    let size = bitcast<vec4u>(four) & vec4u(0x7fffffff);
    return bitcast<vec4f>(select(size, vec4u(), size >= vec4u(0x7f800000)));
}

fn rounded(eight: mat2x4f, scales: bool) -> vec4u {
    if (!scales) {
        return to_halves(eight[0], eight[1]);
    }
    let sizes = max(finite_size(eight[0]), finite_size(eight[1]));
    reach = max(reach, max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
    return to_halves(eight[0] * power, eight[1] * power);
}

fn fetch_weights(step: u32) {
    #for i in WEIGHT_LOADS
    left$i = left(matrix, left_row$i, step * $STEP + thread % $STEP_CHUNKS * 8);
    #end
}

fn decode(step: u32) {
    #for i in WEIGHT_LOADS
    decoded$i[0] = rounded(left$i, $SCALES_RIGHT == 0);
    #end
}

fn fetch_tokens(step: u32) {
    #for i in TOKEN_LOADS
    x$i = right(matrix, right_row$i, step * $STEP + thread % $STEP_CHUNKS * 8);
    #end
}

fn put_live(batch: u32, m: u32, n: u32, live: bool, lanes: u32, four: vec4f) {
    put(batch, m, select($RIGHT_ROWS, n, live), lanes, four);
}
