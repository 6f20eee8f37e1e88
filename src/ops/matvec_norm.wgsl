// An RMS norm inside the matvec that reads it, which saves a dispatch. Every workgroup rounds x times the norm's
// weight to bytes for itself. The norm's divisor is the same for all columns, so it is applied to the results.
#let INPUT_STEPS = ceil_div(PIECES * 8, THREADS)
#let WORD_STRIDE = PIECES + 4
#include ops/rounding.wgsl

var<workgroup> staged_words: array<array<u32, $WORD_STRIDE>, 8>;
var<workgroup> staged_scales: array<f32, $PIECES>;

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

// Returns the factor that the results need.
fn stage_input(lanes: u32) -> f32 {
    var squares = 0.0;
    #for s in INPUT_STEPS
    {
        let quad = ${s * THREADS} + thread;
        let weighted = input$s * factor$s;
        let largest = input_max(${F}_largest_bits(weighted), lanes);
        if (quad < ${PIECES * 8}) {
            squares += dot(input$s, input$s);
            staged_words[quad % 8][quad / 8] = ${F}_bytes(weighted, largest);
            if (quad % 8 == 0) {
                staged_scales[quad / 8] = ${F}_scale(largest);
            }
        }
    }
    #end
    workgroupBarrier();
    return inverseSqrt(input_sum(squares, lanes) / ${PIECES * 32} + bitcast<f32>(${EPSILON}u));
}

fn x_fetch(row: u32, piece: u32) -> Activations {
    #for j in 8
    let word$j = staged_words[$j][piece];
    #end
    return Activations(vec4u(word0, word1, word2, word3), vec4u(word4, word5, word6, word7), staged_scales[piece]);
}
