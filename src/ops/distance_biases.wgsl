// T5's relative positions, both ways: half of the buckets are for keys after the query. Each distance below 8 has its
// own, and from there on two share each doubling.
fn adjust_scores(scores: vec4f, head: u32, row: u32, seen: KeysSeen, first_key: u32) -> vec4f {
    let ahead = vec4i(i32(first_key) - i32(row)) + vec4i(0, 1, 2, 3);
    let apart = vec4u(min(abs(ahead), vec4i(127)));
    let bucket = select(2 + firstLeadingBit(apart * apart), apart, apart < vec4u(8));
    let at = select(bucket, bucket + 16, ahead > vec4i()) * $HEADS + head;
    return scores + 1.44269504 * vec4f(
        #for i in 4
        distance_biases_element(at[$i]),
        #end
    );
}
