// Products with many tokens, on tensor cores. A workgroup decodes $DEPTH pieces of its weight rows to f16 in shared
// memory, beside as much of its tokens, and loads the next ones while it multiplies those. Its teams stand $ACROSS by
// $DOWN, and each sums $RIGHTS by $LEFTS matrices.
#let SLOTS = ACROSS * RIGHTS * N
#let TILE_ROWS = SLOTS / MATRICES
#let TILE_TOKENS = DOWN * LEFTS * M
#let WEIGHT_LOADS = ceil_div(SLOTS * DEPTH, THREADS)
#let TOKEN_LOADS = ceil_div(TILE_TOKENS * DEPTH * 4, THREADS)
// Odd strides spread rows over the banks.
#let STRIDE = DEPTH * 4 + 1
#let SUM_STRIDE = SLOTS / 4 + 1

// A row for each slot of weights and then for each token; at the end, a Sums' height of results from each team.
var<workgroup> staged: array<vec4u, ${max((SLOTS + TILE_TOKENS) * STRIDE, DOWN * M * SUM_STRIDE)}>;

// Weights are staged times a `power` of two. `reach` bounds the size of this thread's, before that.
var<private> power = 1.0;
var<private> reach: f32;
var<workgroup> tile_reach: atomic<u32>;

// Four signed bytes, in the order of ops/scaled_halves.wgsl. A byte plus 128 is the mantissa of an f16 from 1024 up.
// `line` is what a byte of 128 would add, and the offset.
fn to_halves(word: u32, line: vec2h) -> vec2u {
    #for i in 2
    let unit$i = fma(bitcast<vec2h>(((word >> ${8 * i}) & 0x00ff00ff) ^ 0x64806480), vec2h(1.0 / 128), vec2h(-9));
    #if OFFSETS
    let pair$i = fma(unit$i, line.xx, line.yy);
    #else
    let pair$i = unit$i * line.x;
    #end
    #end
    return vec2u(bitcast<u32>(pair0), bitcast<u32>(pair1));
}

fn stage_piece(place: u32, piece: Piece, inside: bool) {
    let scale = vec2f(piece.scale.x, piece.scale[$HALF_SCALES]) * 128;
    let offset = vec2f(piece.offset.x, piece.offset[${OFFSETS == 2}]);
    let sizes = abs(scale) + abs(offset);
    reach = max(reach, max(sizes.x, sizes.y));
    let factor = select(0, power, inside);
    let at = min(place, ${SLOTS * STRIDE});
    #for half in 2
    let bytes$half = array(piece.low, piece.high)[$half];
    let line$half = vec2h(vec2f(scale[$half], offset[$half]) * factor);
    staged[at + ${2 * half}] = vec4u(to_halves(bytes$half.x, line$half), to_halves(bytes$half.y, line$half));
    staged[at + ${2 * half + 1}] = vec4u(to_halves(bytes$half.z, line$half), to_halves(bytes$half.w, line$half));
    #end
}

// False if the tile's weights were too large or too small for f16, as hardly any are. They will fit the next time.
fn fits_halves() -> bool {
    atomicMax(&tile_reach, bitcast<u32>(reach));
    let size = bitcast<f32>(workgroupUniformLoad(&tile_reach));
    if (size == 0 || (size > 0x1p-14 && size < 65504)) {
        return true;
    }
    power = bitcast<f32>(min(268 - (bitcast<u32>(size) >> 23), 253) << 23);
    return false;
}

// The tile's slots hold its rows of the first matrix, and then those of the second.
#for i in WEIGHT_LOADS
var<private> start$i: u32;
var<private> packed$i: w0_Packed;
#if MATRICES == 2
var<private> twin$i: w1_Packed;
#end
#end
#for i in TOKEN_LOADS
var<private> x$i: Activations;
#end

fn is_twin(slot: u32) -> bool {
    return slot >= $TILE_ROWS;
}

fn fetch(first_token: u32, step: u32) {
    let piece = min(step + thread % $DEPTH, ${PIECES - 1});
    #for i in WEIGHT_LOADS
    #let FIRST = i * THREADS / DEPTH
    #if FIRST + THREADS / DEPTH <= TILE_ROWS || MATRICES == 1
    packed$i = w0_fetch(start$i + piece);
    #elif FIRST >= TILE_ROWS
    twin$i = w1_fetch(start$i + piece);
    #else
    if (is_twin(thread / $DEPTH)) {
        twin$i = w1_fetch(start$i + piece);
    } else {
        packed$i = w0_fetch(start$i + piece);
    }
    #end
    #end
    #for i in TOKEN_LOADS
    x$i = ${VIA}x_fetch(first_token + min((${i * THREADS} + thread) / ${4 * DEPTH}, ${TILE_TOKENS - 1}),
        min(step + thread / 4 % $DEPTH, ${PIECES - 1}));
    #end
}

fn stage(step: u32) {
    let piece = min(step + thread % $DEPTH, ${PIECES - 1});
    let inside = ${PIECES % DEPTH} == 0 || step + thread % $DEPTH < $PIECES;
    #for i in WEIGHT_LOADS
    #let FIRST = i * THREADS / DEPTH
    if (${(i + 1) * THREADS} <= ${SLOTS * DEPTH} || $FIRST + thread / $DEPTH < $SLOTS) {
        var decoded: Piece;
        #if FIRST + THREADS / DEPTH <= TILE_ROWS || MATRICES == 1
        decoded = w0_decode(packed$i, start$i + piece);
        #elif FIRST >= TILE_ROWS
        decoded = w1_decode(twin$i, start$i + piece);
        #else
        if (is_twin(thread / $DEPTH)) {
            decoded = w1_decode(twin$i, start$i + piece);
        } else {
            decoded = w0_decode(packed$i, start$i + piece);
        }
        #end
        stage_piece(($FIRST + thread / $DEPTH) * $STRIDE + thread % $DEPTH * 4, decoded, inside);
    }
    #end
    let own = min(thread, ${THREADS - 1});
    #for i in TOKEN_LOADS
    let token$i = (${i * THREADS} + own) / ${4 * DEPTH};
    if (${(i + 1) * THREADS} <= ${TILE_TOKENS * DEPTH * 4} || token$i < $TILE_TOKENS) {
        staged[($SLOTS + token$i) * $STRIDE + own % ${4 * DEPTH}] = x$i;
    }
    #end
}

fn run(group: u32, lanes: u32) {
    let first_row = group % $GROUPS_PER_TILE * $TILE_ROWS;
    let first_token = group / $GROUPS_PER_TILE * $TILE_TOKENS;
    #if ROUTED
    if (tile_is_empty(first_token)) {
        return;
    }
    let matrix_start = expert_start(first_token);
    #else
    let matrix_start = 0u;
    #end
    #for i in WEIGHT_LOADS
    start$i = matrix_start + min(first_row + (${i * THREADS} + thread) / $DEPTH % $TILE_ROWS, ${WEIGHT_ROWS - 1}) * $PIECES;
    #end
    let team = min(team_of(lanes), ${TEAMS - 1});
    let first_left = team / $ACROSS * ${LEFTS * M};
    let first_right = team % $ACROSS * ${RIGHTS * N};
    #for l in LEFTS
    #for r in RIGHTS
    var sums${l}_$r = Sums();
    #end
    #end

    if (thread == 0) {
        atomicStore(&tile_reach, 0);
    }
    for (var again = false; ; again = true) {
        fetch(first_token, 0);
        for (var step = 0u; step < $PIECES; step += $DEPTH) {
            stage(step);
            workgroupBarrier();
            fetch(first_token, step + $DEPTH);
            if (multiplies(lanes)) {
                // Unrolled, this is no faster, and takes four times as long to compile.
                for (var part = 0u; part < ${32 * DEPTH / K}; part++) {
                    let at = part * ${K / 8};
                    #for l in LEFTS
                    let left$l = subgroupMatrixLoad<Left, row_major>(&staged, at + (${SLOTS + l * M} + first_left) * $STRIDE, ${STRIDE}u);
                    #end
                    #for r in RIGHTS
                    let right$r = subgroupMatrixLoad<Right, col_major>(&staged, at + (${r * N} + first_right) * $STRIDE, ${STRIDE}u);
                    #for l in LEFTS
                    sums${l}_$r = subgroupMatrixMultiplyAccumulate(left$l, right$r, sums${l}_$r);
                    #end
                    #end
                }
            }
            workgroupBarrier();
        }
        if (again || fits_halves()) {
            break;
        }
        #for l in LEFTS
        #for r in RIGHTS
        sums${l}_$r = Sums();
        #end
        #end
    }

    // Threads cannot read a matrix's elements, so the results pass through shared memory.
    #let QUADS = DOWN * M * TILE_ROWS / 4
    for (var l = 0u; l < $LEFTS; l++) {
        #for l in LEFTS
        if (l == $l && multiplies(lanes)) {
            #for r in RIGHTS
            subgroupMatrixStore<row_major>(&staged, team / $ACROSS * ${M * SUM_STRIDE} + (${r * N} + first_right) / 4, sums${l}_$r, ${SUM_STRIDE}u);
            #end
        }
        #end
        workgroupBarrier();
        for (var first = 0u; first < $QUADS; first += $THREADS) {
            let line = min(first + thread, ${QUADS - 1}) / ${TILE_ROWS / 4};
            let quad = (first + thread) % ${TILE_ROWS / 4};
            let token = first_token + line / $M * ${LEFTS * M} + l * $M + line % $M;
            ${VIA}emit(token, first_row + quad * 4, first + thread < $QUADS, lanes,
                #for m in MATRICES
                bitcast<vec4f>(staged[line * $SUM_STRIDE + ${m * TILE_ROWS / 4} + quad]) * (x_scale(token) / power),
                #end
            );
        }
        workgroupBarrier();
    }
}
