// The tiled product's weights, as signed bytes.
var<workgroup> w_bytes: array<vec4u, ${2 * WEIGHT_SLOTS}>;
var<workgroup> w_scales: array<f32, ${(1 + HALF_SCALES + OFFSETS) * WEIGHT_SLOTS}>;

#for m in MATRICES
fn fetch_w$m(index: u32) -> w${m}_Packed {
    return w${m}_fetch(index);
}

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

fn staged_piece(slot: u32) -> Piece {
    let scale = vec2f(w_scales[slot], w_scales[${HALF_SCALES * WEIGHT_SLOTS} + slot]);
    let offset = vec2f(
        w_scales[${(HALF_SCALES + min(OFFSETS, 1)) * WEIGHT_SLOTS} + slot],
        w_scales[${(HALF_SCALES + OFFSETS) * WEIGHT_SLOTS} + slot]);
    return Piece(w_bytes[slot], w_bytes[$WEIGHT_SLOTS + slot], scale, offset);
}

fn accumulate(first_weight: u32, first_token: u32) {
    add_pieces(first_token,
        #for i in 4 * BUNCHES
        staged_piece(first_weight + ${i * ACROSS}),
        #end
    );
}
