// Online softmax, four keys at a time. A team of threads shares a head: each member holds $CHUNKS chunks of 8
// columns of $TEAM_QUERIES queries, and of their weighted sums of values.
#let CHUNKS = ceil_div(HEAD_SIZE / 8, TEAM)

#for q in TEAM_QUERIES
var<private> first$q: u32; // it sees the keys from first to before end
var<private> end$q: u32;
var<private> top$q: f32 = MASKED;
var<private> total$q: f32;
#if ADJUSTS_SCORES
var<private> query_row$q: u32;
var<private> query_head$q: u32;
#end
#for j in 2 * CHUNKS
var<private> query${q}_$j: vec4f;
var<private> out${q}_$j: vec4f;
#end
#end

// A member's c-th chunk starts at this column of the head, which may lie past its end.
fn chunk_column(c: u32) -> u32 {
    return (c * $TEAM + thread % $TEAM) * 8;
}

#for q in TEAM_QUERIES
fn begin_query$q(row: u32, head: u32, first: u32, end: u32) {
    first$q = first;
    end$q = end;
    #if ADJUSTS_SCORES
    query_row$q = row;
    query_head$q = head;
    #end
    #for j in 2 * CHUNKS
    if (chunk_column(${j / 2}) < $HEAD_SIZE) {
        let column = head * $HEAD_SIZE + chunk_column(${j / 2}) + ${j % 2 * 4};
        query${q}_$j = queries_load(row, column) * bitcast<f32>(${SCALE}u);
    }
    #end
}

#if SINKS
fn meet_sink$q(head: u32) {
    top$q = sinks_element(head) * 1.44269504;
    total$q = 1;
}
#end
#end

// Rows past `last` hold stale data, and are not read.
fn attend(head: u32, first_key: u32, last: u32, lanes: u32) {
    let rows = first_key + vec4u(0, 1, 2, 3);
    let safe = places_of(min(rows, vec4u(last)));
    #for c in CHUNKS
    let column$c = head / $HEADS_PER_KEY * $HEAD_SIZE + min(chunk_column($c), ${HEAD_SIZE - 8});
    #for r in 4
    let key${c}_$r = key_chunk(safe[$r], column$c);
    let value${c}_$r = value_chunk(safe[$r], column$c);
    #end
    #end

    #for q in TEAM_QUERIES
    var scores$q = vec4f();
    #end
    #for j in 2 * CHUNKS
    {
        let columns = transpose(mat4x4f(
            #for r in 4
            chunk_four${j % 2}(key${j / 2}_$r),
            #end
        ));
        #for q in TEAM_QUERIES
        #for i in 4
        scores$q += columns[$i] * query${q}_$j[$i];
        #end
        #end
    }
    #end

    #for q in TEAM_QUERIES
    let seen$q = (rows >= vec4u(first$q)) & (rows < vec4u(end$q));
    scores$q = select(vec4f(MASKED), team_sum(scores$q, lanes), seen$q);
    #if ADJUSTS_SCORES
    scores$q = adjust_scores(scores$q, query_head$q, query_row$q, 0, first_key);
    #end
    let new_top$q = max(max(max(scores$q.x, scores$q.y), max(scores$q.z, scores$q.w)), top$q);
    let fade$q = exp2(top$q - new_top$q);
    let weights$q = select(vec4f(), exp2(scores$q - new_top$q), seen$q);
    top$q = new_top$q;
    total$q = total$q * fade$q + dot(weights$q, vec4f(1));
    #end

    #for j in 2 * CHUNKS
    {
        #for r in 4
        let row$r = chunk_four${j % 2}(value${j / 2}_$r);
        #end
        #for q in TEAM_QUERIES
        out${q}_$j *= fade$q;
        #for r in 4
        out${q}_$j += row$r * weights$q[$r];
        #end
        #end
    }
    #end
}
