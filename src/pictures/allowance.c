#include "pictures/allowance.h"

static _Atomic size_t claimed;

bool allowance_claim(size_t pixels, gnl_error *error) {
    size_t all = claimed += pixels;
    if (all == pixels || all <= ALLOWED_PIXELS)
        return true;
    claimed -= pixels;
    return FAIL(error, GNL_ERROR_MEMORY,
                "the pictures of requests that are under way fill the 3 GiB kept for them; send this one again when "
                "some have ended");
}

void allowance_return(size_t pixels) {
    claimed -= pixels;
}
