// Products with a few tokens, bound by the speed of memory. A team of threads takes four rows of each matrix, and
// its members take turns along them. All loads of a step are issued before any is used.
#let STRIDE = TEAM * UNROLL
#let TEAMS = THREADS / TEAM

#if WHOLE_BLOCKS
var<workgroup> results: array<vec4f, ${TEAMS * MATRICES * TOKENS}>;
#end

#if NORMED
#include ops/matvec_norm.wgsl
#end

#for u in UNROLL
#for m in MATRICES
#for r in 4
var<private> packed${u}_${m}_$r: w${m}_Packed;
#end
#end
#end

#if !ROUTED
fn along(piece: u32) -> u32 {
    return piece;
}
#end

fn dot_piece(w: Piece, x: Activations) -> f32 {
    #if PACKED
    var sum = dot_scaled(w, x) * x.scale;
    #elif INTEGER
    var halves = vec2f();
    #for j in 4
    halves += vec2f(dot(bytes_to_floats(w.low[$j]), x.four$j), dot(bytes_to_floats(w.high[$j]), x.four${j + 4}));
    #end
    var sum = dot(halves, w.scale);
    #else
    var sum = dot(w.low, x.four0) + dot(w.high, x.four1);
    #end
    #for o in OFFSETS
    sum += w.offset[$o] * x_sums(x)[$o];
    #end
    return sum;
}

fn fetch_step(starts: vec4u, step: u32) {
    #for u in UNROLL
    let index$u = starts + along(min(step + ${u * TEAM}, ${PIECES - 1}));
    #for m in MATRICES
    #for r in 4
    packed${u}_${m}_$r = w${m}_fetch(index$u[$r]);
    #end
    #end
    #end
}

fn run(group: u32, lanes: u32) {
    let member = thread % $TEAM;
    let group_row = group % $GROUPS_PER_TILE * ${TEAMS * 4};
    let first_row = group_row + thread / $TEAM * 4;
    let first_token = group / $GROUPS_PER_TILE * $TOKENS;
    #if ROUTED
    let starts = routed_starts(first_token, first_row);
    #else
    let starts = min(first_row + vec4u(0, 1, 2, 3), vec4u(${WEIGHT_ROWS - 1})) * $PIECES;
    #end
    #for i in TOKENS * MATRICES
    var sum$i = vec4f();
    #end

    #if NORMED
    load_input();
    #end
    fetch_step(starts, member);
    #if NORMED
    let norm = stage_input(lanes);
    #end
    var step = 0u;
    #if PIECES > STRIDE
    loop
    #end
    {
        #for u in UNROLL
        let wanted$u = step + ${u * TEAM} + member;
        let piece$u = min(wanted$u, ${PIECES - 1});
        #for t in TOKENS
        let x${u}_$t = x_fetch(first_token + $t, piece$u);
        #end
        #for m in MATRICES
        {
            #for r in 4
            let row$r = w${m}_decode(packed${u}_${m}_$r, starts[$r] + along(piece$u));
            #end
            #for t in TOKENS
            let dots$t = vec4f(
                #for r in 4
                dot_piece(row$r, x${u}_$t),
                #end
            );
            #if PIECES % STRIDE
            sum${t * MATRICES + m} += select(vec4f(), dots$t, wanted$u < $PIECES);
            #else
            sum${t * MATRICES + m} += dots$t;
            #end
            #end
        }
        #end
        #end
        #if PIECES > STRIDE
        step += $STRIDE;
        if (step >= $PIECES) {
            break;
        }
        fetch_step(starts, step + member);
        #end
    }

    #for i in TOKENS * MATRICES
    sum$i = team_sum(sum$i, lanes);
    #if NORMED
    sum$i *= norm;
    #end
    #end

    #if WHOLE_BLOCKS
    // Hand the teams' results to adjacent threads.
    if (member == 0) {
        #for i in TOKENS * MATRICES
        results[${i * TEAMS} + thread / $TEAM] = sum$i;
        #end
    }
    workgroupBarrier();
    #for i in TOKENS * MATRICES
    sum$i = results[${i * TEAMS} + thread % $TEAMS];
    #end
    let column = group_row + thread * 4;
    let live = thread < $TEAMS;
    #else
    let column = first_row;
    let live = member == 0;
    #end

    #for t in TOKENS
    emit(first_token + $t, column, live, lanes,
        #for m in MATRICES
        sum${t * MATRICES + m},
        #end
    );
    #end
}
