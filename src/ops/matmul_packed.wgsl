// The tiled product's inner step, on signed bytes.
#let WEIGHT_SLOTS = WEIGHT_STRIDE * DEPTH
#let TOKEN_SLOTS = TOKEN_STRIDE * DEPTH

var<workgroup> w_bytes: array<vec4u, ${2 * WEIGHT_SLOTS}>;
var<workgroup> x_bytes: array<vec4u, ${2 * TOKEN_SLOTS}>;
var<workgroup> w_scales: array<f32, ${(1 + HALF_SCALES + OFFSETS) * WEIGHT_SLOTS}>;
var<workgroup> x_scales: array<f32, ${(1 + OFFSETS) * TOKEN_SLOTS}>;

#for m in MATRICES
fn stage_w$m(slot: u32, packed: w${m}_Packed, index: u32) {
    let piece = w${m}_decode(packed, index);
    w_bytes[slot] = piece.low;
    w_bytes[$WEIGHT_SLOTS + slot] = piece.high;
    w_scales[slot] = piece.scale.x;
    #if HALF_SCALES
    w_scales[$WEIGHT_SLOTS + slot] = piece.scale.y;
    #end
    #for o in OFFSETS
    w_scales[${(1 + HALF_SCALES + o) * WEIGHT_SLOTS} + slot] = piece.offset[$o];
    #end
}
#end

fn stage_x(slot: u32, x: Activations) {
    x_bytes[slot] = x.low;
    x_bytes[$TOKEN_SLOTS + slot] = x.high;
    x_scales[slot] = x.scale;
    #for o in OFFSETS
    x_scales[${(1 + o) * TOKEN_SLOTS} + slot] = x_sums(x)[$o];
    #end
}

fn staged_piece(slot: u32) -> Piece {
    let scale = vec2f(w_scales[slot], w_scales[${HALF_SCALES * WEIGHT_SLOTS} + slot]);
    let offset = vec2f(
        w_scales[${(HALF_SCALES + min(OFFSETS, 1)) * WEIGHT_SLOTS} + slot],
        w_scales[${(HALF_SCALES + OFFSETS) * WEIGHT_SLOTS} + slot]);
    return Piece(w_bytes[slot], w_bytes[$WEIGHT_SLOTS + slot], scale, offset);
}

fn accumulate(first_weight: u32, first_token: u32) {
    #for i in 4 * THREAD_QUADS
    let row$i = staged_piece(first_weight + ${i * ACROSS});
    #end
    #for t in TOKENS
    {
        let slot = first_token + ${t * DOWN};
        let x = Activations(x_bytes[slot], x_bytes[$TOKEN_SLOTS + slot], x_scales[slot]);
        #for q in THREAD_QUADS
        sum${t}_$q += x.scale * vec4f(
            #for r in 4
            dot_scaled(row${4 * q + r}, x),
            #end
        );
        #for o in OFFSETS
        sum${t}_$q += x_scales[${(1 + o) * TOKEN_SLOTS} + slot] * vec4f(
            #for r in 4
            row${4 * q + r}.offset[$o],
            #end
        );
        #end
        #end
    }
    #end
}
