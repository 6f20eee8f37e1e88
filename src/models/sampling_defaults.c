#include "models/sampling_defaults.h"

static float stated(const checkpoint *source, const char *gguf, const char *hugging_face, float most, float fallback) {
    const meta_value *value =
        checkpoint_meta(source, checkpoint_kind_of(source) == CHECKPOINT_GGUF ? gguf : hugging_face);
    bool usable = value && (value->kind == META_INTEGER || value->kind == META_REAL);
    return usable && value->real >= 0 && value->real <= most ? (float)value->real : fallback;
}

gnl_sampling sampling_defaults(const checkpoint *source) {
    gnl_sampling sampling = {
        .temperature = stated(source, "general.sampling.temp", "generation.temperature", 1000, 0.7F),
        .top_k = (uint32_t)stated(source, "general.sampling.top_k", "generation.top_k", 1e7F, 40),
        .top_p = stated(source, "general.sampling.top_p", "generation.top_p", 1, 0.95F),
        .min_p = stated(source, "general.sampling.min_p", "generation.min_p", 1, 0.05F),
        .repeat_penalty = stated(source, "general.sampling.penalty_repeat", "generation.repetition_penalty", 1000, 1),
    };
    const meta_value *samples = checkpoint_meta(source, "generation.do_sample");
    if (samples && samples->kind == META_BOOL && !samples->integer)
        sampling.temperature = 0;
    return sampling;
}
