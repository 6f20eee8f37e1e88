// A routing's choices. Every weight is set, so that each slot is computed, if need be with expert 0.
fn element(place: vec4u) -> f32 {
    if (place.x >= $CHOSEN) {
        return 1;
    }
    let pair = place.y * $CHOSEN + place.x;
    let slots = ids_shape().x;
    let id = ids_bits(ids_index(vec4u(pair % slots, pair / slots, 0, 0)));
    return f32(select(0, id, id < $EXPERTS));
}
