// Flash attention. A workgroup takes one head of a tile of queries, a few to a team, and walks the keys they see.
//
//                               columns of the head
//     $TEAM_QUERIES queries   | member 0 | member 1 | ... |      team 0
//     $TEAM_QUERIES queries   | member 0 | member 1 | ... |      team 1
#let TILE = THREADS / TEAM * TEAM_QUERIES

fn run(group: u32, lanes: u32) {
    let head = group % $HEADS;
    let tile_row = group / $HEADS * $TILE;
    choose_sequence(0);
    let seen = $tile_keys(head, tile_row, $TILE);

    let first_row = tile_row + thread / $TEAM * $TEAM_QUERIES;
    #for q in TEAM_QUERIES
    {
        let row = min(first_row + $q, $LAST_QUERY);
        let bounds = $keys_seen(head, row);
        begin_query$q(row, head, first_of(bounds), end_of(bounds));
        #if SINKS
        meet_sink$q(head);
        #end
    }
    #end

    for (var key = seen.x; key < seen.y; key += 4) {
        attend(head, key, seen.y - 1, lanes);
    }

    #for q in TEAM_QUERIES
    #for j in 2 * CHUNKS
    let column${q}_$j = chunk_column(${j / 2}) + ${j % 2 * 4};
    let four${q}_$j = out${q}_$j / max(total$q, 1e-30);
    $put_results(first_row + $q, head * $HEAD_SIZE + column${q}_$j, column${q}_$j < $HEAD_SIZE, four${q}_$j);
    #end
    #end
}
