// The tiled product's weights, as floats. Its pieces have 8 values, so one of an integer format makes four.
var<workgroup> w_fours: array<vec4f, ${2 * WEIGHT_SLOTS}>;

#for m in MATRICES
fn fetch_w$m(index: u32) -> w${m}_Packed {
    return w${m}_fetch(index / ${1 + 3 * INTEGER});
}

fn stage_w$m(slot: u32, packed: w${m}_Packed, index: u32) {
    #if INTEGER
    let piece = w${m}_decode(packed, index / 4);
    let high = (index & 2) != 0;
    let sixteen = select(piece.low, piece.high, high);
    let eight = select(sixteen.xy, sixteen.zw, (index & 1) != 0);
    let terms = select(vec2f(piece.scale.x, piece.offset.x), vec2f(piece.scale.y, piece.offset.y), high);
    #for j in 2
    w_fours[${j * WEIGHT_SLOTS} + slot] = piece_floats(eight[$j], terms.x, terms.y);
    #end
    #else
    #for j in 2
    w_fours[${j * WEIGHT_SLOTS} + slot] = w${m}_four$j(packed, index);
    #end
    #end
}
#end

fn accumulate(first_weight: u32, first_token: u32) {
    #for j in 2
    add_fours(${j * TOKEN_SLOTS} + first_token,
        #for i in 4 * BUNCHES
        w_fours[${j * WEIGHT_SLOTS + i * ACROSS} + first_weight],
        #end
    );
    #end
}
