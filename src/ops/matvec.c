// Shapes ops/matvec.wgsl.
#include "base/numbers.h"
#include "ops/product_kernels.h"

// A team of threads shares the pieces of four rows.
typedef struct matvec_shape {
    uint32_t threads, team;
} matvec_shape;

uint32_t matvec_norm_bytes(uint32_t columns, bool packed) {
    return 128 + (packed ? columns / 32 * 36 : columns * 4);
}

// Eight teams make a block of 32 results, or share the cost of a norm.
static uint32_t choose_wide_team(const kernel *k, const product_job *job, uint32_t threads) {
    uint32_t useful = MIN(power_of_two_above(job->pieces), threads), team = MAX(MIN(threads / 8, useful), 1);
    uint64_t at_once = 2 * (uint64_t)gpu_tuned(k->caps, KNOB_ENOUGH_GROUPS), teams = job->rows / 4;
    while (!k->whole_blocks && team < useful && teams * team / threads < at_once)
        team *= 2;
    // Twins that are slow to decode leave registers for few workgroups, and each later one would repeat the norm.
    bool crowded = k->twin && job->packed && !job->format->quick && teams * team / threads > at_once * 11 / 10;
    return crowded ? MAX(team / 2, 1) : team;
}

static matvec_shape choose_shape(const kernel *k, const product_job *job) {
    const gpu_caps *caps = k->caps;
    if (caps->kind == GPU_CPU) // barriers are slow there
        return (matvec_shape){kernel_threads(caps, gpu_tuned(caps, KNOB_MATVEC_CPU_THREADS)), 1};
    uint32_t useful = power_of_two_above(job->pieces);
    if (k->whole_blocks || job->norm_weight) {
        // Without subgroups, reductions take up to 28 bytes a thread.
        uint32_t staged = job->norm_weight ? matvec_norm_bytes(job->pieces * job->piece_values, job->packed) : 0;
        uint32_t fitting = (caps->max_workgroup_bytes - staged) / 32;
        uint32_t threads = kernel_threads(caps, MIN(gpu_tuned(caps, KNOB_MATVEC_WIDE_THREADS), MAX(fitting, 256)));
        return (matvec_shape){threads, choose_wide_team(k, job, threads)};
    }
    // Small teams reduce faster, so they grow only until the GPU has enough threads.
    uint32_t threads = kernel_threads(caps, gpu_tuned(caps, KNOB_MATVEC_THREADS));
    uint32_t team = MAX(MIN(MIN(32, threads), useful), 1), enough = 1024 * gpu_tuned(caps, KNOB_MATVEC_FILL);
    while (team < threads && team * 2 <= job->pieces && (uint64_t)team * job->rows / 4 < enough)
        team *= 2;
    return (matvec_shape){threads, team};
}

// Such a matrix of bytes has enough workgroups to hide their own latency, so long as they leave each other registers.
static bool is_large(const product_job *job) {
    return job->packed && !job->routed && MIN(job->rows, job->pieces * job->piece_values) >= 4096;
}

// The pieces of each row that a thread loads before it uses any. Float activations leave no registers for more.
static uint32_t pieces_in_flight(const kernel *k, const product_job *job, uint32_t team) {
    bool wide_input = job->tokens > 1 || (job->format->integer && !job->packed);
    // Enough loads are under way already.
    bool busy = k->twin || (job->packed && team > 32) || (job->norm_weight && is_large(job));
    return k->caps->kind == GPU_CPU || wide_input || busy ? 1 : gpu_tuned(k->caps, KNOB_MATVEC_LOADS);
}

static uint32_t segment_columns(const product_job *job, uint32_t segment) {
    if (segment)
        return job->below[segment - 1]->shape[1];
    return job->below[0] ? job->node->sources[0]->shape[1] : job->rows;
}

// Defines each segment's ops/matvec_rows.wgsl, and sets $SEGMENTS to the code that gives a workgroup to its segment.
static void define_segments(kernel *k, const product_job *job, uint32_t group_rows) {
    static const char *const names[MATMUL_MAX_STACKED] = {"", "second_", "third_"};
    text calls = {0};
    for (uint32_t segment = 0, column = 0, tile = 0;
         segment < MATMUL_MAX_STACKED && (segment == 0 || job->below[segment - 1]); segment++) {
        size_t scope = k->values.count;
        if (segment) {
            op_more_weights(k, names[segment], job->below[segment - 1]);
            kernel_expand(k, "ops/piece_dots.wgsl");
        }
        uint32_t columns = segment_columns(job, segment), end = tile + CEIL_DIV(columns, group_rows);
        kernel_set(k, "FIRST_COLUMN", column);
        kernel_set(k, "SEGMENT_COLUMNS", columns);
        kernel_expand(k, "ops/matvec_rows.wgsl");
        k->values.count = scope;
        text_add(&calls, segment ? " else " : "    ");
        if (job->below[segment])
            text_printf(&calls, "if (tile < %u) ", end);
        text_printf(&calls, "{\n        columns = %ssum_rows(tile - %u, first_token, lanes);\n    }", names[segment],
                    tile);
        column += columns;
        tile = end;
    }
    kernel_set_text(k, "SEGMENTS", &calls);
}

void product_generate_matvec(kernel *k, const product_job *job) {
    matvec_shape shape = choose_shape(k, job);
    uint32_t tokens = MIN(job->tokens, job->routed ? 1 : MATVEC_MAX_TOKENS);
    uint32_t threads = shape.threads, team = shape.team;
    uint32_t in_flight = pieces_in_flight(k, job, team);
    uint32_t steps = CEIL_DIV(job->pieces, team);
    uint32_t rows = MAX(threads / team, 1) * 4, groups = 0;
    for (uint32_t segment = 0; segment == 0 || job->below[segment - 1]; segment++)
        groups += CEIL_DIV(segment_columns(job, segment), rows);
    uint32_t terms = job->desc->term.rank ? job->matrices : 0, term_groups = terms ? low_rank_groups(job, rows / 4) : 0;
    kernel_launch(k, (kernel_grid){threads, groups + terms * term_groups, tokens, job->tokens});
    kernel_reduction(k, (kernel_team){.function = "team_sum", .value = "vec4f", .members = team});
    if (job->norm_weight) {
        if (job->packed)
            kernel_reduction(k, (kernel_team){.function = "input_max", .value = "u32", .members = 8, .maximum = true});
        kernel_reduction(k, (kernel_team){.function = "input_sum", .value = "f32", .members = threads});
        wgsl_set_string(&k->values, "F", "input");
        kernel_read(k, "norm_weight", job->norm_weight);
        kernel_set_float(k, "EPSILON", job->desc->epsilon);
    }
    kernel_set(k, "TEAM", team);
    kernel_set(k, "TOKENS", tokens);
    kernel_set(k, "UNROLL", CEIL_DIV(steps, CEIL_DIV(steps, in_flight)));
    kernel_set(k, "KEEPS_LOOP", !is_large(job));
    kernel_set(k, "WHOLE_BLOCKS", k->whole_blocks);
    kernel_set(k, "TERMS", terms);
    kernel_set(k, "TERM_GROUPS", term_groups);
    if (terms)
        low_rank_define(k, job);
    define_segments(k, job, rows);
    kernel_expand(k, "ops/matvec.wgsl");
    k->name = job->norm_weight ? "norm+matvec" : "matvec";
    k->cost *= 4.0 / tokens; // bound by memory
}
