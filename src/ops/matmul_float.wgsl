// The tiled product's weights, as floats. Its pieces have 8 values, so one of an integer format makes four.
var<workgroup> w_fours: array<array<array<array<vec4f, $WEIGHT_PLACES>, ${4 * QUADS}>, $MATRICES>, 2>;

#for m in MATRICES
fn stage_w$m(row: u32, place: u32, packed: $STORED, index: u32) {
    #if INTEGER
    let piece = w${m}_decode(packed, index / 4);
    let high = (index & 2) != 0;
    let sixteen = select(piece.low, piece.high, high);
    let eight = select(sixteen.xy, sixteen.zw, (index & 1) != 0);
    let terms = select(vec2f(piece.scale.x, piece.offset.x), vec2f(piece.scale.y, piece.offset.y), high);
    #for j in 2
    w_fours[$j][$m][row][place] = piece_floats(eight[$j], terms.x, terms.y);
    #end
    #else
    #for j in 2
    w_fours[$j][$m][row][place] = w${m}_four$j(packed, index);
    #end
    #end
}
#end

fn accumulate(weight_place: u32, token_place: u32) {
    #for j in 2
    add_fours$j(token_place,
        #for m in MATRICES
        #for r in 4 * QUADS
        w_fours[$j][$m][$r][weight_place],
        #end
        #end
    );
    #end
}
