// Keeps the elements whose column minus row is from $LOW to $HIGH. A single row of `x` serves for all.
#include ops/strided/gather/gather.wgsl

fn element(p: vec4u) -> f32 {
    let diagonal = i32(p.x - p.y);
    return select(from_bits($FILL), x_at(p % x_shape()), diagonal >= i32($LOW) && diagonal <= i32($HIGH));
}
