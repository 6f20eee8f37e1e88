// Within `run`: finds a workgroup's matrix of the batch, and its tile there.
let tiles = (vec2u($LEFT_ROWS, $RIGHT_ROWS) - 1) / vec2u($TILE_ROWS, $TILE_TOKENS) + 1;
let first_token = group % tiles.y * $TILE_TOKENS;
let first_row = group / tiles.y % tiles.x * $TILE_ROWS;
matrix = group / tiles.y / tiles.x;
