// One workgroup sorts a batch's pairs, token * $CHOSEN + slot, by expert into tiles of $TILE places. It writes every
// place, with UINT32_MAX for an empty one, and then each tile's expert. No result depends on the order within a tile.
const EMPTY = 0xffffffffu;

var<workgroup> counts: array<atomic<u32>, $EXPERTS>;
var<workgroup> tile_counts: array<u32, $EXPERTS>;

fn expert_of(pair: u32) -> u32 {
    let at = pair + pair / $CHOSEN * $CHOSEN;
    let wanted = indices_word(pair / $CHOSEN) != 0xffffffffu && choices_word(at + $CHOSEN) != 0;
    return select(EMPTY, choices_word(at), wanted);
}

fn run(group: u32, lanes: u32) {
    for (var expert = thread; expert < $EXPERTS; expert += $THREADS) {
        atomicStore(&counts[expert], 0);
    }
    for (var place = thread; place < ${TILES * TILE}; place += $THREADS) {
        tiles_set(place, EMPTY);
    }
    workgroupBarrier();
    for (var pair = thread; pair < ${ROWS * CHOSEN}; pair += $THREADS) {
        let expert = expert_of(pair);
        if (expert != EMPTY) {
            atomicAdd(&counts[expert], 1);
        }
    }
    workgroupBarrier();
    for (var expert = thread; expert < $EXPERTS; expert += $THREADS) {
        tile_counts[expert] = (atomicLoad(&counts[expert]) + ${TILE - 1}) / $TILE;
    }
    workgroupBarrier();

    // A count becomes the expert's next free place.
    for (var expert = thread; expert < $EXPERTS; expert += $THREADS) {
        var first = 0u;
        for (var earlier = 0u; earlier < expert; earlier++) {
            first += tile_counts[earlier];
        }
        atomicStore(&counts[expert], first * $TILE);
        for (var tile = first; tile < first + tile_counts[expert]; tile++) {
            tiles_set(${TILES * TILE} + tile, expert);
        }
    }
    workgroupBarrier();
    storageBarrier();
    for (var pair = thread; pair < ${ROWS * CHOSEN}; pair += $THREADS) {
        let expert = expert_of(pair);
        if (expert != EMPTY) {
            tiles_set(atomicAdd(&counts[expert], 1), pair);
        }
    }
}
