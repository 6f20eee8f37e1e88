// What the products for several tokens share: $TOKEN_PLACES pieces of each of $TOKENS tokens in shared memory, and each
// thread's sums for those tokens and $SUM_VECTORS vectors of $ROWS weight rows.
//
// Every index that is not a constant gets clamped, at a cost that rivals the arithmetic. So shared arrays are nested,
// and a thread reads them all at one place.
alias Sums = vec${ROWS}f;

#for t in TOKENS
#for b in SUM_VECTORS
var<private> sum${t}_$b: Sums;
#end
#end

#if PACKED
var<workgroup> x_bytes: array<array<array<vec4u, $TOKEN_PLACES>, $TOKENS>, 2>;
var<workgroup> x_scales: array<array<array<f32, $TOKEN_PLACES>, $TOKENS>, ${1 + OFFSETS}>;

// A piece that is not `real` lies past the end of the rows, and adds nothing.
fn stage_x(token: u32, place: u32, x: Activations, real: bool) {
    let kept = Activations(x.low, x.high, select(0, x.scale, real));
    x_bytes[0][token][place] = kept.low;
    x_bytes[1][token][place] = kept.high;
    x_scales[0][token][place] = kept.scale;
    #for o in OFFSETS
    x_scales[${1 + o}][token][place] = x_sums(kept)[$o];
    #end
}

fn add_pieces(place: u32,
    #for i in SUM_VECTORS * ROWS
    row$i: Piece,
    #end
) {
    #for t in TOKENS
    let x$t = Activations(x_bytes[0][$t][place], x_bytes[1][$t][place], x_scales[0][$t][place]);
    #for b in SUM_VECTORS
    sum${t}_$b += x$t.scale * Sums(
        #for r in ROWS
        dot_scaled(row${b * ROWS + r}, x$t),
        #end
    );
    #for o in OFFSETS
    sum${t}_$b += x_scales[${1 + o}][$t][place] * Sums(
        #for r in ROWS
        row${b * ROWS + r}.offset[$o],
        #end
    );
    #end
    #end
    #end
}
#else
var<workgroup> x_fours: array<array<array<vec4f, $TOKEN_PLACES>, $TOKENS>, ${PIECE / 4}>;

fn stage_x(token: u32, place: u32, x: Activations, real: bool) {
    #for j in PIECE / 4
    x_fours[$j][token][place] = select(vec4f(), x.four$j, real);
    #end
}

// Four columns of each row.
#for j in PIECE / 4
fn add_fours$j(place: u32,
    #for i in SUM_VECTORS * ROWS
    row$i: vec4f,
    #end
) {
    #for b in SUM_VECTORS
    let columns$b = transpose(mat${ROWS}x4f(
        #for r in ROWS
        row${b * ROWS + r},
        #end
    ));
    #end
    #for t in TOKENS
    let x$t = x_fours[$j][$t][place];
    #for c in 4
    #for b in SUM_VECTORS
    sum${t}_$b += columns$b[$c] * x$t[$c];
    #end
    #end
    #end
}
#end
#end
