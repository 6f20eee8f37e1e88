// Attention for each token by itself. A workgroup takes $TEAM_QUERIES heads and one of $SPLITS runs of keys, which its
// teams share. With several splits it writes, for each head and split, the unscaled sum of values and then a quad
// that starts with the top score and the total weight.
//
//     keys    |           split 0            |           split 1            |
//             | team 0 | team 1 | team 0 |...| team 0 | team 1 | team 0 |...|      a team takes four keys at a time
#let TEAMS = THREADS / TEAM
#let HEAD_QUADS = HEAD_SIZE / 4

var<workgroup> team_outs: array<vec4f, ${TEAM_QUERIES * TEAMS * HEAD_QUADS}>;
var<workgroup> team_tops: array<f32, ${TEAM_QUERIES * TEAMS}>;
var<workgroup> team_totals: array<f32, ${TEAM_QUERIES * TEAMS}>;

fn top_of_teams(query: u32) -> f32 {
    var top = MASKED;
    #for t in TEAMS
    top = max(top, team_tops[query * $TEAMS + $t]);
    #end
    return top;
}

fn run(group: u32, lanes: u32) {
    let head_groups = $HEADS / ${TEAM_QUERIES}u;
    let head = group % head_groups * $TEAM_QUERIES;
    let split = group / head_groups % $SPLITS;
    let row = group / head_groups / $SPLITS;
    choose_sequence(row);
    let team = thread / $TEAM;
    let all_end = end_of($keys_seen(head, row));
    let all_first = first_of($keys_seen(head, row));
    let share = (all_end - all_first + ${SPLITS * TEAMS * 4 - 1}) / ${SPLITS * TEAMS * 4} * ${TEAMS * 4};
    let first = all_first + split * share;
    let end = min(first + share, all_end);
    #for q in TEAM_QUERIES
    begin_query$q(row, head + $q, first, end);
    #if SINKS
    if (split == 0 && team == 0) {
        meet_sink$q(head + $q);
    }
    #end
    #end
    for (var key = first; key < end; key += ${TEAMS * 4}) {
        attend(head, key + team * 4, end - 1, lanes);
    }

    // Bring the teams' sums to one scale, and add them up.
    if (thread % $TEAM == 0) {
        #for q in TEAM_QUERIES
        team_tops[${q * TEAMS} + team] = top$q;
        #end
    }
    workgroupBarrier();
    #for q in TEAM_QUERIES
    let fade$q = exp2(top$q - top_of_teams($q));
    if (chunk_column(0) < $HEAD_SIZE) {
        let at = (${q * TEAMS} + team) * $HEAD_QUADS + chunk_column(0) / 4;
        team_outs[at] = out${q}_0 * fade$q;
        team_outs[at + 1] = out${q}_1 * fade$q;
    }
    if (thread % $TEAM == 0) {
        team_totals[${q * TEAMS} + team] = total$q * fade$q;
    }
    #end
    workgroupBarrier();

    #for round in ceil_div(TEAM_QUERIES * HEAD_QUADS, THREADS)
    {
        let query = (${round * THREADS} + thread) / $HEAD_QUADS;
        let quad = (${round * THREADS} + thread) % $HEAD_QUADS;
        let live = query < $TEAM_QUERIES;
        var sum = vec4f();
        var total = 0.0;
        if (live) {
            #for t in TEAMS
            sum += team_outs[(query * $TEAMS + $t) * $HEAD_QUADS + quad];
            total += team_totals[query * $TEAMS + $t];
            #end
        }
        #if SPLITS == 1
        $put_results(row, (head + query) * $HEAD_SIZE + quad * 4, live, sum / max(total, 1e-30));
        #else
        let start = ((head + query) * $SPLITS + split) * ${HEAD_SIZE + 4};
        if (live) {
            out_store(row, start + quad * 4, sum);
            if (quad == 0) {
                out_store(row, start + $HEAD_SIZE, vec4f(top_of_teams(query), total, 0, 0));
            }
        }
        #end
    }
    #end
}
