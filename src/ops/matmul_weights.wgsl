// The operands of ops/matmul.wgsl from a matrix of weights.
#define row_start matrix_start + $A * $PIECES

// As floats, a piece of an integer format makes four.
#for m in MATRICES
fn fetch_w$m(start: u32, piece: u32) -> $STORED {
    return w${m}_fetch((start + piece) / ${1 + 3 * (INTEGER && !PACKED)});
}
#end
