// The tokens are cut into whole chunks. Each starts from an empty cache, with its first token replaced by BOS if the
// model uses one, and only the predictions made in its second half are scored.
#include "perplexity.h"

#include "base/numbers.h"
#include "base/plural.h"
#include "input.h"
#include "output.h"

#include <inttypes.h>
#include <math.h>

enum { DEFAULT_CHUNK = 512, LEAST_CHUNK = 4 };

typedef struct scoring {
    gnl_tokens tokens;
    bool has_bos;
    size_t chunk_length, chunk_start, vocabulary;
    double sum, sum_of_squares; // of negative log-likelihoods
    size_t scored;
    progress_bar bar;
} scoring;

static double negative_log_likelihood(const float *logits, size_t vocabulary, int32_t token) {
    float largest = logits[0];
    for (size_t i = 1; i < vocabulary; i++)
        largest = MAX(largest, logits[i]);
    double total = 0;
    for (size_t i = 0; i < vocabulary; i++)
        total += expf(logits[i] - largest);
    return log(total) + largest - logits[token];
}

static bool score_rows(void *user, size_t first, size_t rows, const float *logits) {
    scoring *self = user;
    for (size_t at = MAX(first, self->chunk_length / 2); at < MIN(first + rows, self->chunk_length - 1); at++) {
        double loss = negative_log_likelihood(logits + (at - first) * self->vocabulary, self->vocabulary,
                                              self->tokens.ids[self->chunk_start + at + 1]);
        self->sum += loss;
        self->sum_of_squares += loss * loss;
        self->scored++;
    }
    progress_draw(&self->bar, "tokens", self->chunk_start + first + rows,
                  self->tokens.count - self->tokens.count % self->chunk_length, false);
    return true;
}

static bool tokenize_text(scoring *self, const char *model_path, const text *content, gnl_error *error) {
    gnl_tokenizer *tokenizer = gnl_tokenizer_load(model_path, error);
    bool done = tokenizer && gnl_tokenize(tokenizer, content->data, content->length, 0, &self->tokens, error);
    self->has_bos = done && self->tokens.count > 0 && self->tokens.ids[0] == gnl_tokenizer_describe(tokenizer).bos;
    gnl_tokenizer_free(tokenizer);
    return done;
}

static bool choose_chunk(scoring *self, uint32_t asked, gnl_error *error) {
    self->chunk_length = asked ? asked : MAX(MIN(self->tokens.count, DEFAULT_CHUNK), LEAST_CHUNK);
    if (self->tokens.count < self->chunk_length)
        return FAIL(error, GNL_ERROR_ARGUMENT, "the text has %zu token%s, and one chunk takes %zu; use a longer text%s",
                    self->tokens.count, plural(self->tokens.count), self->chunk_length,
                    asked ? " or a smaller -c" : "");
    if (!asked && self->chunk_length < DEFAULT_CHUNK)
        notice("note: the text is shorter than the usual chunk of %d tokens, so it is one chunk", DEFAULT_CHUNK);
    return true;
}

static bool score_chunks(scoring *self, const setup *loaded, gnl_error *error) {
    self->vocabulary = gnl_model_describe(loaded->model)->vocabulary;
    size_t chunks = self->tokens.count / self->chunk_length;
    for (size_t i = 0; i < chunks; i++) {
        self->chunk_start = i * self->chunk_length;
        int32_t *chunk = self->tokens.ids + self->chunk_start;
        if (self->has_bos)
            chunk[0] = self->tokens.ids[0];
        if (!gnl_session_logits(loaded->session, chunk, self->chunk_length, score_rows, self, error))
            return false;
    }
    double count = (double)self->scored;
    double mean = self->sum / count;
    double variance = MAX(self->sum_of_squares / count - mean * mean, 0);
    notice("[%zu chunk%s of %zu tokens; %zu token%s scored]", chunks, plural(chunks), self->chunk_length, self->scored,
           plural(self->scored));
    printf("perplexity: %.4f +/- %.5f\n", exp(mean), exp(mean) * sqrt(variance / MAX(count - 1, 1)));
    return true;
}

bool perplexity_measure(setup *loaded, invocation *call, const char *path, uint32_t batch, gnl_error *error) {
    if (call->context && call->context < LEAST_CHUNK)
        return MISUSE(call, error, "perplexity needs -c of at least %d", LEAST_CHUNK);
    scoring self = {0};
    text content = {0};
    bool done = input_read(path, &content, error);
    input_tidy(&content);
    done = done && setup_find(loaded, call, error) && tokenize_text(&self, loaded->path, &content, error) &&
           choose_chunk(&self, call->context, error) && setup_load(loaded, call, error) &&
           setup_open_session(loaded, (uint32_t)self.chunk_length, batch, error) && score_chunks(&self, loaded, error);
    progress_erase(&self.bar);
    gnl_free(self.tokens.ids);
    text_free(&content);
    return done;
}
