// An RMS norm inside the matvec that reads it, which saves a dispatch. Every workgroup stages x times the norm's weight
// for itself, as bytes when $PACKED. The norm's divisor is the same for all columns, so it is applied to the results.
#let PIECE_QUADS = PIECE / 4
#let INPUT_STEPS = ceil_div(PIECES * PIECE_QUADS, THREADS)

#if PACKED
#include ops/rounding.wgsl
var<workgroup> staged_words: array<array<u32, ${PIECES + 4}>, 8>;
var<workgroup> staged_scales: array<f32, $PIECES>;
#else
var<workgroup> staged_fours: array<array<vec4f, ${PIECES + 8 / PIECE_QUADS}>, $PIECE_QUADS>;
#end

var<private> norm_factor: f32;
#for s in INPUT_STEPS
var<private> input$s: vec4f;
var<private> factor$s: vec4f;
#end

fn load_input() {
    #for s in INPUT_STEPS
    input$s = x_load(0, (${s * THREADS} + thread) * 4);
    factor$s = norm_weight_load(0, (${s * THREADS} + thread) * 4);
    #end
}

fn stage_input(lanes: u32) {
    var squares = 0.0;
    #for s in INPUT_STEPS
    {
        let quad = ${s * THREADS} + thread;
        let weighted = input$s * factor$s;
        #if PACKED
        let largest = input_max(${F}_largest_bits(weighted), lanes);
        #end
        if (quad < ${PIECES * PIECE_QUADS}) {
            squares += dot(input$s, input$s);
            #if PACKED
            staged_words[quad % 8][quad / 8] = ${F}_bytes(weighted, largest);
            if (quad % 8 == 0) {
                staged_scales[quad / 8] = ${F}_scale(largest);
            }
            #else
            staged_fours[quad % $PIECE_QUADS][quad / $PIECE_QUADS] = weighted;
            #end
        }
    }
    #end
    workgroupBarrier();
    norm_factor = inverseSqrt(input_sum(squares, lanes) / ${PIECES * PIECE} + bitcast<f32>(${EPSILON}u));
}

fn x_fetch(row: u32, piece: u32) -> Activations {
    #if PACKED
    #for j in 8
    let word$j = staged_words[$j][piece];
    #end
    return Activations(vec4u(word0, word1, word2, word3), vec4u(word4, word5, word6, word7), staged_scales[piece]);
    #else
    return Activations(
        #for j in PIECE_QUADS
        staged_fours[$j][piece],
        #end
    );
    #end
}
