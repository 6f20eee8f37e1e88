// Within `run`: finds the tile for product_tensor_cores.wgsl.
#include ops/strided/product_tile.wgsl
let split = 0u;
#for i in WEIGHT_LOADS
left_row$i = min(first_row + (${i * THREADS} + thread) / $STEP_CHUNKS % $TILE_ROWS, $LEFT_ROWS - 1);
#end
#for i in TOKEN_LOADS
right_row$i = min(first_token + (${i * THREADS} + thread) / $STEP_CHUNKS % $TILE_TOKENS, $RIGHT_ROWS - 1);
#end
