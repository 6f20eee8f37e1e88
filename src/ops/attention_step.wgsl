// Online softmax, four keys at a time. A team of threads shares a head: each member holds $CHUNKS chunks of 8
// columns of $TEAM_QUERIES queries, and of their weighted sums of values.
//
// Its operands are defined as in ops/attention_keys.wgsl. Columns count through all heads, and scores are for exp2.
//
//     $query_four(row, column)                            four columns of a query
//     key_chunk(row, column), value_chunk(row, column)    eight, for chunk_four0 and 1; `places_of` gives a key's row
//     $keys_seen(head, row)                               what `first_of` and `end_of` take, to bound a query's keys
//     $tile_keys(head, first_row, count)                  the same bounds for a tile
//     adjust_scores(scores, head, row, seen, first_key)   with $ADJUSTS_SCORES: caps, biases and masks four of them
//     $sink_score(head)                                   with $SINKS
//     $put_results(row, column, live, four)               takes the results
#let CHUNKS = ceil_div(HEAD_SIZE / 8, TEAM)

#for q in TEAM_QUERIES
var<private> first$q: u32; // it sees the keys from first to before end
var<private> end$q: u32;
var<private> top$q: f32 = MASKED;
var<private> total$q: f32;
#if ADJUSTS_SCORES
var<private> query_row$q: u32;
var<private> query_head$q: u32;
var<private> query_keys$q: KeysSeen;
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
    query_keys$q = $keys_seen(head, row);
    #end
    #for j in 2 * CHUNKS
    if (chunk_column(${j / 2}) < $HEAD_SIZE) {
        let column = head * $HEAD_SIZE + chunk_column(${j / 2}) + ${j % 2 * 4};
        query${q}_$j = $query_four(row, column) * bitcast<f32>(${SCALE}u);
    }
    #end
}

#if SINKS
fn meet_sink$q(head: u32) {
    top$q = $sink_score(head);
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
    scores$q = team_sum(scores$q, lanes);
    #if ADJUSTS_SCORES
    scores$q = adjust_scores(scores$q, query_head$q, query_row$q, query_keys$q, first_key);
    #end
    scores$q = select(vec4f(MASKED), scores$q, seen$q);
    let new_top$q = max(max(max(scores$q.x, scores$q.y), max(scores$q.z, scores$q.w)), top$q);
    let fade$q = exp2(top$q - new_top$q);
    #if ADJUSTS_SCORES
    let weights$q = select(exp2(scores$q - new_top$q), vec4f(), scores$q <= vec4f(MASKED));
    #else
    let weights$q = select(vec4f(), exp2(scores$q - new_top$q), seen$q);
    #end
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
