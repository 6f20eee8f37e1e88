// Reads the weight matrix $W, whose pieces are numbered row by row. The format's shader defines:
//
//     struct ${W}_Packed                      a piece as stored
//     fn ${W}_fetch(index) -> $STORED         only loads, so that a kernel can issue them early
//     fn ${W}_decode(packed, index) -> Piece
//
// $STORED is that struct; a twin matrix shares the first one's, so that a variable can hold a piece of either.
// $PLANE0 to $PLANE3 are where its planes start, in units of 16 bytes. $PLANE0 is 0 unless there is a codebook.
#include $FORMAT

// An item of a plane of 8-byte items. Weights are bound as vectors of four words, so this is the only single load.
fn ${W}_two_words(plane: u32, index: u32) -> vec2u {
    let words = ${W}_vec4(plane + index / 2);
    return select(words.xy, words.zw, (index & 1) != 0);
}

// The piece's values, four at a time.
#for j in PIECE / 4
fn ${W}_four$j(packed: $STORED, index: u32) -> vec4f {
    let piece = ${W}_decode(packed, index);
    #if INTEGER && j < 4
    return piece_floats(piece.low[$j], piece.scale.x, piece.offset.x);
    #elif INTEGER
    return piece_floats(piece.high[${j - 4}], piece.scale.y, piece.offset.y);
    #elif j == 0
    return piece.low;
    #else
    return piece.high;
    #end
}
#end
