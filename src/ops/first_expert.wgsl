// Within a product's `run`: `matrix_start` is the first piece of the matrix for the tile at `first_token`.
#if ROUTED
if (tile_is_empty(first_token)) {
    return;
}
let matrix_start = expert_start(first_token);
#else
let matrix_start = 0u;
#end
