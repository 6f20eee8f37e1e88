// The blocking face of an embedder.
#include "native/wait.h"
#include "session/embedder.h"

bool gnl_embed(gnl_embedder *embedder, const gnl_tokens *texts, size_t count, float *vectors, gnl_error *error) {
    if (!embedder || (count && (!texts || !vectors)))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gnl_embed was given NULL; pass an embedder, texts and room for their vectors");
    bool fine = embedder_prepare(embedder, texts, count, error);
    for (size_t done = 0, taken = 0; fine && done < count; done += taken)
        fine = embedder_queue(embedder, texts + done, count - done, &taken, error) &&
               wait_for_replay(embedder->model->device, &embedder->queue, error) &&
               embedder_collect(embedder, taken, vectors + done * embedder->model->info.width, error);
    return fine;
}
