#include "pictures/decoders/decoders.h"

bool picture_decode(const picture_file *file, bitmap *picture, gnl_error *error) {
#ifdef GNL_WITHOUT_PICTURE_FILES
    (void)file;
    (void)picture;
    return FAIL(error, GNL_ERROR_UNSUPPORTED,
                "this build of gunnel reads no picture files; give pixels, or build it with -DGUNNEL_PICTURES=ON");
#else
    static bool (*const decoders[])(const picture_file *, bitmap *, gnl_error *) = {
        [PICTURE_JPEG] = decode_jpeg, [PICTURE_PNG] = decode_png, [PICTURE_WEBP] = decode_webp};
    return decoders[file->format](file, picture, error);
#endif
}
