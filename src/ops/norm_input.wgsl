// The part of an RMS norm that needs no whole row, so that the kernel before can do it: x times the norm's weight as
// bytes, and the sum of x's squares in each block. A product adds those up, and divides its results.
#include ops/quantize.wgsl

fn $OUTER(row: u32, column: u32, live: bool, lanes: u32, a: vec4f, b: vec4f) {
    let squares = block_sum(dot(a, a), lanes);
    $F(row, column, live, lanes, a * b);
    if (live && column % 32 == 0) {
        ${F}_out_set($OUT_ROWS * $ROW_WORDS + row * $BLOCKS + column / 32, bitcast<u32>(squares));
    }
}
