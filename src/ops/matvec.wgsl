// Products with a few tokens, bound by the speed of memory. A team of threads takes four rows of each matrix, and
// its members take turns along them:
//
//              piece 0   1   ...   $TEAM   $TEAM + 1   ...
//     4 rows  member 0   1   ...   0       1                 team 0
//     4 rows  member 0   1   ...   0       1                 team 1
//
// Matrices of several formats may stand one above the other. Each is a segment, with its own ops/matvec_rows.wgsl.
// With an adapter, each matrix has a term of ops/matvec_low_rank.wgsl.
#let TEAMS = THREADS / TEAM

#for i in TOKENS * MATRICES
var<private> sum$i: vec4f;
#end

#if WHOLE_BLOCKS
var<workgroup> results: array<vec4f, ${TEAMS * MATRICES * TOKENS}>;
#end

#if NORMED
#include ops/matvec_norm.wgsl
#end

#if !ROUTED
fn along(piece: u32) -> u32 {
    return piece;
}
#end

fn run(group: u32, lanes: u32) {
    let member = thread % $TEAM;
    #if TERMS
    let tile = group - ${TERMS * TERM_GROUPS};
    #else
    let tile = group % $GROUPS_PER_TILE;
    #end
    let first_token = group / $GROUPS_PER_TILE * $TOKENS;
    // The columns of the result that are the workgroup's: from its first to the end of its segment.
    var columns: vec2u;
    #if NORMED
    load_input();
    #end
    #for m in TERMS
    if (group < ${(m + 1) * TERM_GROUPS}) {
        term${m}_publish(group - ${m * TERM_GROUPS}, lanes);
        return;
    }
    #end
$SEGMENTS
    #for m in TERMS
    term${m}_add(group, columns.x + thread / $TEAM * 4);
    #end
    #for i in TOKENS * MATRICES
    sum$i = team_sum(sum$i, lanes);
    #if NORMED
    sum$i *= norm_factor;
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
    let column = columns.x + thread * 4;
    let live = thread < $TEAMS;
    #else
    let column = columns.x + thread / $TEAM * 4;
    let live = member == 0;
    #end

    #for t in TOKENS
    emit(first_token + $t, column, live && column < columns.y, lanes,
        #for m in MATRICES
        sum${t * MATRICES + m},
        #end
    );
    #end
}
