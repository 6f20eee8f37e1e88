// What the products for several tokens share: $TOKEN_SLOTS pieces of activations in shared memory, and each thread's
// sums for $BUNCHES bunches of $ROWS weight rows and $TOKENS tokens, whose slots are $TOKEN_STEP apart.
alias Sums = vec${ROWS}f;

#for t in TOKENS
#for b in BUNCHES
var<private> sum${t}_$b: Sums;
#end
#end

// A kernel that is done with the activations may use $SCRATCH of their vectors.
#if PACKED
var<workgroup> staged: array<vec4u, ${max(2 * TOKEN_SLOTS, SCRATCH)}>;
var<workgroup> x_scales: array<f32, ${(1 + OFFSETS) * TOKEN_SLOTS}>;

// A piece that is not `real` lies past the end of the rows, and adds nothing.
fn stage_x(slot: u32, x: Activations, real: bool) {
    let kept = Activations(x.low, x.high, select(0, x.scale, real));
    staged[slot] = kept.low;
    staged[$TOKEN_SLOTS + slot] = kept.high;
    x_scales[slot] = kept.scale;
    #for o in OFFSETS
    x_scales[${(1 + o) * TOKEN_SLOTS} + slot] = x_sums(kept)[$o];
    #end
}

fn add_pieces(first_slot: u32,
    #for i in BUNCHES * ROWS
    row$i: Piece,
    #end
) {
    #for t in TOKENS
    {
        let slot = first_slot + ${t * TOKEN_STEP};
        let x = Activations(staged[slot], staged[$TOKEN_SLOTS + slot], x_scales[slot]);
        #for b in BUNCHES
        sum${t}_$b += x.scale * Sums(
            #for r in ROWS
            dot_scaled(row${b * ROWS + r}, x),
            #end
        );
        #for o in OFFSETS
        sum${t}_$b += x_scales[${(1 + o) * TOKEN_SLOTS} + slot] * Sums(
            #for r in ROWS
            row${b * ROWS + r}.offset[$o],
            #end
        );
        #end
        #end
    }
    #end
}
#else
var<workgroup> staged: array<vec4u, ${max(PIECE / 4 * TOKEN_SLOTS, SCRATCH)}>;

fn stage_x(slot: u32, x: Activations, real: bool) {
    #for j in PIECE / 4
    staged[${j * TOKEN_SLOTS} + slot] = bitcast<vec4u>(select(vec4f(), x.four$j, real));
    #end
}

// Four columns of each row.
fn add_fours(first_slot: u32,
    #for i in BUNCHES * ROWS
    row$i: vec4f,
    #end
) {
    #for b in BUNCHES
    let columns$b = transpose(mat${ROWS}x4f(
        #for r in ROWS
        row${b * ROWS + r},
        #end
    ));
    #end
    #for t in TOKENS
    let x$t = bitcast<vec4f>(staged[first_slot + ${t * TOKEN_STEP}]);
    #for c in 4
    #for b in BUNCHES
    sum${t}_$b += columns$b[$c] * x$t[$c];
    #end
    #end
    #end
}
#end
