// The part of an RMS norm that needs no whole row, so that the kernel before can do it: x times the norm's weight as
// bytes, and the sum of x's squares in each block. A product adds those up, and divides its results.
#include ops/quantize.wgsl

struct ${OUTER}_Block {
    squares: f32,
    largest: u32,
}

fn ${OUTER}_of_block(lanes: u32, a: vec4f, b: vec4f) -> ${OUTER}_Block {
    return ${OUTER}_Block(block_sum(dot(a, a), lanes), ${F}_of_block(lanes, a * b));
}

fn $OUTER(row: u32, column: u32, block: ${OUTER}_Block, a: vec4f, b: vec4f) {
    $F(row, column, block.largest, a * b);
    if (column % 32 == 0) {
        ${F}_out_set($OUT_ROWS * $ROW_WORDS + row * $BLOCKS + column / 32, bitcast<u32>(block.squares));
    }
}
