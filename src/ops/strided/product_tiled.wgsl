// The product of `left` ($M rows) and `right` ($N rows), 16 of their $K columns at a time. The threads are $ACROSS by
// $DOWN, and each holds $QUADS quads of $ROWS rows of the result. The next columns load while these are multiplied.
//
//                     $TILE_M rows of `left`
//                   +---+---+- -+---+---+---+- -+---+
//     $TILE_N rows  | 0 | 1 |...| a | 0 | 1 |...| a |      The pattern of threads repeats $QUADS times across and
//     of `right`    +---+---+- -+---+---+---+- -+---+      $ROWS times down. A box is a quad of results.
//                   |   |   |   |   |   |   |   |   |
#let DOWN = THREADS / ACROSS
#let TILE_M = ACROSS * 4 * QUADS
#let TILE_N = DOWN * ROWS
#let LEFT_LOADS = ceil_div(2 * TILE_M, THREADS)
#let RIGHT_LOADS = ceil_div(2 * TILE_N, THREADS)

// As [quad of columns][row]. The left rows are dealt out, so that adjacent threads read adjacent slots.
var<workgroup> lefts: array<vec4f, ${4 * TILE_M}>;
var<workgroup> rights: array<vec4f, ${4 * TILE_N}>;

// The row that load `index` takes, and which 8 columns. Adjacent threads read adjacent memory.
fn share(index: u32, rows: u32, along_rows: bool) -> vec2u {
    return select(vec2u(index % rows, index / rows % 2), vec2u(index / 2 % rows, index % 2), along_rows);
}

fn run(group: u32, lanes: u32) {
    let tiles = (vec2u($M, $N) - 1) / vec2u($TILE_M, $TILE_N) + 1;
    let first_n = group % tiles.y * $TILE_N;
    let first_m = group / tiles.y % tiles.x * $TILE_M;
    let batch = group / tiles.y / tiles.x;
    let across = thread % $ACROSS;
    let down = thread / $ACROSS;
    #for i in LEFT_LOADS
    let left_share$i = share(${i * THREADS} + thread, $TILE_M, $LEFT_ALONG_ROWS == 1);
    let left_row$i = min(first_m + left_share$i.x, $M - 1);
    #end
    #for i in RIGHT_LOADS
    let right_share$i = share(${i * THREADS} + thread, $TILE_N, $RIGHT_ALONG_ROWS == 1);
    let right_row$i = min(first_n + right_share$i.x, $N - 1);
    #end
    #for r in ROWS
    #for q in QUADS
    var sum${r}_$q = vec4f();
    #end
    #end

    for (var k = 0u; k < $K + 16; k += 16) {
        #for i in LEFT_LOADS
        let left$i = left(batch, left_row$i, k + left_share$i.y * 8);
        #end
        #for i in RIGHT_LOADS
        let right$i = right(batch, right_row$i, k + right_share$i.y * 8);
        #end
        if (k > 0) {
            for (var quad = 0u; quad < 4; quad++) {
                #for q in QUADS
                let columns$q = transpose(mat4x4f(
                    #for j in 4
                    lefts[quad * $TILE_M + ${j * TILE_M / 4 + q * ACROSS} + across],
                    #end
                ));
                #end
                #for r in ROWS
                let x$r = rights[quad * $TILE_N + ${r * DOWN} + down];
                #for q in QUADS
                #for c in 4
                sum${r}_$q += columns$q[$c] * x$r[$c];
                #end
                #end
                #end
            }
        }
        workgroupBarrier();
        #for i in LEFT_LOADS
        if (${i * THREADS} + thread < ${2 * TILE_M}) {
            let slot = left_share$i.y * ${2 * TILE_M} + left_share$i.x % 4 * ${TILE_M / 4} + left_share$i.x / 4;
            lefts[slot] = left$i[0];
            lefts[slot + $TILE_M] = left$i[1];
        }
        #end
        #for i in RIGHT_LOADS
        if (${i * THREADS} + thread < ${2 * TILE_N}) {
            let slot = right_share$i.y * ${2 * TILE_N} + right_share$i.x;
            rights[slot] = right$i[0];
            rights[slot + $TILE_N] = right$i[1];
        }
        #end
        workgroupBarrier();
    }

    #for r in ROWS
    #for q in QUADS
    put(batch, first_m + (${q * ACROSS} + across) * 4, first_n + ${r * DOWN} + down, lanes, sum${r}_$q);
    #end
    #end
}
