// As ops/row_ids.wgsl, with rows counted through whole batches.
fn ${F}_table_row(row: u32) -> u32 {
    #if HAS_IDS
    let listed = $LISTED_SHAPE;
    let table = $TABLE_SHAPE;
    let plane = row / listed.y;
    let batch = vec2u(plane % listed.z, plane / listed.z);
    let id = ${F}_ids_bits(${F}_ids_index(vec4u(row % listed.y, batch % ${F}_ids_shape().yz, 0))) - $FIRST_ID;
    let matrix = batch % table.zw;
    return select(0xffffffffu, (matrix.y * table.z + matrix.x) * table.y + id, id < table.y);
    #else
    return row;
    #end
}
