// The tiled product's inner step, on floats.
#let FOURS = PIECE / 4
#let WEIGHT_SLOTS = WEIGHT_STRIDE * DEPTH
#let TOKEN_SLOTS = TOKEN_STRIDE * DEPTH

var<workgroup> w_fours: array<vec4f, ${FOURS * WEIGHT_SLOTS}>;
var<workgroup> x_fours: array<vec4f, ${FOURS * TOKEN_SLOTS}>;

#for m in MATRICES
fn stage_w$m(slot: u32, packed: w${m}_Packed, index: u32) {
    #for j in FOURS
    w_fours[${j * WEIGHT_SLOTS} + slot] = w${m}_four$j(packed, index);
    #end
}
#end

fn stage_x(slot: u32, x: Activations) {
    #for j in FOURS
    x_fours[${j * TOKEN_SLOTS} + slot] = x.four$j;
    #end
}

fn accumulate_four(first_weight: u32, first_token: u32) {
    #for q in THREAD_QUADS
    let rows$q = transpose(mat4x4f(
        #for r in 4
        w_fours[first_weight + ${(4 * q + r) * ACROSS}],
        #end
    ));
    #end
    #for t in TOKENS
    let x$t = x_fours[first_token + ${t * DOWN}];
    #for q in THREAD_QUADS
    #for c in 4
    sum${t}_$q += rows$q[$c] * x$t[$c];
    #end
    #end
    #end
}

fn accumulate(first_weight: u32, first_token: u32) {
    for (var j = 0u; j < $FOURS; j += 2) {
        accumulate_four(j * $WEIGHT_SLOTS + first_weight, j * $TOKEN_SLOTS + first_token);
        accumulate_four((j + 1) * $WEIGHT_SLOTS + first_weight, (j + 1) * $TOKEN_SLOTS + first_token);
    }
}
