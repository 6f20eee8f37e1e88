// Within `run`: finds the tile for ops/tensor_cores/matmul_weights.wgsl.
#if ROUTED
let tile = group % $GROUPS_PER_TILE;
let first_token = group / $GROUPS_PER_TILE * $TILE_TOKENS;
#else
// Workgroups that run together have the same weights, and so find them in a cache.
let token_tiles = min(launched / $GROUPS_PER_TILE, ($X_ROWS - 1) / $TILE_TOKENS + 1);
let tile = group / token_tiles;
let first_token = group % token_tiles * $TILE_TOKENS;
#end
#include ops/first_expert.wgsl
let first_row = tile / $SPLITS * $TILE_ROWS;
let split = tile % $SPLITS;
#for i in WEIGHT_LOADS
start$i = matrix_start + min(first_row + (${i * THREADS} + thread) / $STEP_PIECES % $TILE_ROWS, ${WEIGHT_ROWS - 1}) * $PIECES;
#end
#for i in TOKEN_LOADS
let input$i = input_of(first_token + min((${i * THREADS} + thread) / $STEP_CHUNKS, ${TILE_TOKENS - 1}));
x_start$i = input$i.x * ${X_ROW_WORDS / 4} + input$i.y;
#end
