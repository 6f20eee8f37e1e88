// Within `run`: finds the tile for ops/matmul_weights.wgsl.
let first_row = group % $GROUPS_PER_TILE * $TILE_ROWS;
let first_token = group / $GROUPS_PER_TILE * $TILE_TOKENS;
#include ops/first_expert.wgsl
