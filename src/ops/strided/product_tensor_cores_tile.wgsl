// Within `run`: finds the tile for product_tensor_cores.wgsl.
let tiles = (vec2u($LEFT_ROWS, $RIGHT_ROWS) - 1) / vec2u($TILE_ROWS, $TILE_TOKENS) + 1;
let first_token = group % tiles.y * $TILE_TOKENS;
let first_row = group / tiles.y % tiles.x * $TILE_ROWS;
let split = 0u;
matrix = group / tiles.y / tiles.x;
#for i in WEIGHT_LOADS
left_row$i = min(first_row + (${i * THREADS} + thread) / $STEP_CHUNKS % $TILE_ROWS, $LEFT_ROWS - 1);
#end
#for i in TOKEN_LOADS
right_row$i = min(first_token + (${i * THREADS} + thread) / $STEP_CHUNKS % $TILE_TOKENS, $RIGHT_ROWS - 1);
#end
