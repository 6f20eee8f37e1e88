fn element(place: vec4u) -> f32 {
    return $START + $INCREMENT * f32(place.x);
}
