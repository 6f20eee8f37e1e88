// The blocking face of an embedder.
#include "native/wait.h"
#include "session/embedder.h"
#include "session/rerank.h"

static bool run_all(gnl_embedder *embedder, const gnl_tokens *texts, size_t count, float *vectors, gnl_error *error) {
    bool fine = embedder_prepare(embedder, texts, count, error);
    for (size_t done = 0, taken = 0; fine && done < count; done += taken)
        fine = embedder_queue(embedder, texts + done, count - done, &taken, error) &&
               wait_for_replay(embedder->model->device, &embedder->queue, error) &&
               embedder_collect(embedder, taken, vectors + done * embedder->desc.dimensions, error);
    return fine;
}

bool gnl_embed(gnl_embedder *embedder, const gnl_tokens *texts, size_t count, float *vectors, gnl_error *error) {
    if (!embedder || (count && (!texts || !vectors)))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_embed was given NULL; pass an embedder, texts and room for their vectors");
    return embedder_check_use(embedder->model, false, error) && run_all(embedder, texts, count, vectors, error);
}

bool gnl_rerank(gnl_embedder *embedder, const char *query, const char *const *documents, size_t count, float *scores,
                gnl_error *error) {
    if (!embedder || !query || (count && (!documents || !scores)))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_rerank was given NULL; pass an embedder, a query, documents and room for their scores");
    const rerank_desc desc = {span_of(query), {.context = embedder->desc.context}, .truncate = embedder->desc.truncate};
    rerank_pairs pairs;
    bool fine = rerank_begin(&pairs, embedder->model, &desc, error);
    for (size_t i = 0; fine && i < count; i++)
        fine = documents[i] ? rerank_add(&pairs, span_of(documents[i]), error)
                            : FAIL(error, GNL_ERROR_ARGUMENT, "document %zu is NULL; pass a text", i + 1);
    fine = fine && run_all(embedder, pairs.items, count, scores, error);
    rerank_free(&pairs);
    return fine;
}
