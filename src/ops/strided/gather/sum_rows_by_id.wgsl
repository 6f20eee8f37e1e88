fn element(place: vec4u) -> f32 {
    var sum = 0.0;
    for (var i = 0u; i < ids_shape().x; i++) {
        if (ids_bits(ids_index(vec4u(i, 0, 0, 0))) == place.y) {
            sum += x_at(vec4u(place.x, i, 0, 0));
        }
    }
    return sum;
}
