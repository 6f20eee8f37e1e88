// Reads the weight matrix $W, whose pieces are numbered row by row. The format's shader defines:
//
//     struct ${W}_Packed                          a piece as stored
//     fn ${W}_fetch(index) -> ${W}_Packed         only loads, so that a kernel can issue them early
//     fn ${W}_decode(packed, index) -> Piece
//
// $PLANE1 to $PLANE3 are where its planes start, in units of 16 bytes.
#include $FORMAT

// The piece's values, four at a time.
#for j in PIECE / 4
fn ${W}_four$j(packed: ${W}_Packed, index: u32) -> vec4f {
    let piece = ${W}_decode(packed, index);
    #if INTEGER && j < 4
    return piece_floats(piece.low[$j], piece.scale.x, piece.offset);
    #elif INTEGER
    return piece_floats(piece.high[${j - 4}], piece.scale.y, piece.offset);
    #elif j == 0
    return piece.low;
    #else
    return piece.high;
    #end
}
#end
