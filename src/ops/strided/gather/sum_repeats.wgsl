fn element(place: vec4u) -> f32 {
    let tile = result_shape();
    let whole = x_shape();
    var sum = 0.0;
    for (var w = place.w; w < whole.w; w += tile.w) {
        for (var z = place.z; z < whole.z; z += tile.z) {
            for (var y = place.y; y < whole.y; y += tile.y) {
                for (var x = place.x; x < whole.x; x += tile.x) {
                    sum += x_at(vec4u(x, y, z, w));
                }
            }
        }
    }
    return sum;
}
