// The tiled product's weights, as signed bytes.
var<workgroup> w_bytes: array<array<array<array<vec4u, $WEIGHT_PLACES>, ${4 * QUADS}>, $MATRICES>, 2>;
// The scales of a quad of rows lie side by side, to be loaded as one.
#let TERMS = 1 + HALF_SCALES + OFFSETS
var<workgroup> w_scales: array<array<array<array<array<f32, 4>, $WEIGHT_PLACES>, $QUADS>, $MATRICES>, $TERMS>;

#for m in MATRICES
fn stage_w$m(row: u32, place: u32, packed: $STORED, index: u32) {
    let piece = w${m}_decode(packed, index);
    w_bytes[0][$m][row][place] = piece.low;
    w_bytes[1][$m][row][place] = piece.high;
    #for h in 1 + HALF_SCALES
    w_scales[$h][$m][row / 4][place][row % 4] = piece.scale[$h];
    #end
    #for o in OFFSETS
    w_scales[${1 + HALF_SCALES + o}][$m][row / 4][place][row % 4] = piece.offset[$o];
    #end
}
#end

fn accumulate(place: u32, token_place: u32) {
    #for m in MATRICES
    #for r in 4 * QUADS
    #for s in TERMS
    let term${m}_${r}_$s = w_scales[$s][$m][${r / 4}][place][${r % 4}];
    #end
    let row${m}_$r = Piece(w_bytes[0][$m][$r][place], w_bytes[1][$m][$r][place],
        vec2f(term${m}_${r}_0, term${m}_${r}_$HALF_SCALES),
        vec2f(term${m}_${r}_${HALF_SCALES + min(OFFSETS, 1)}, term${m}_${r}_${HALF_SCALES + OFFSETS}));
    #end
    #end
    add_pieces(token_place,
        #for m in MATRICES
        #for r in 4 * QUADS
        row${m}_$r,
        #end
        #end
    );
}
