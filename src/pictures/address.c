#include "pictures/address.h"

#include "base/base64.h"
#include "formats/file_names.h"

bool address_read(span address, text *bytes, gnl_error *error) {
    static const char encoding[] = "base64,";
    if (!name_starts_with(address.data, "data:"))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "gunnel fetches no address and reads no file for a request; send the picture itself, as "
                    "\"data:image/jpeg;base64,...\"");
    const char *comma = memchr(address.data, ',', address.length);
    size_t start = comma ? (size_t)(comma + 1 - address.data) : 0;
    if (start < sizeof encoding || !name_starts_with(address.data + start - strlen(encoding), encoding))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the picture's address is not in base64; write it as \"data:image/jpeg;base64,...\"");
    if (!base64_decode((span){address.data + start, address.length - start}, bytes))
        return FAIL(error, GNL_ERROR_ARGUMENT,
                    "the picture's base64 is malformed or cut short; encode the file's bytes again");
    return !bytes->failed || FAIL_MEMORY(error);
}
