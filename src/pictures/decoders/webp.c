#include "pictures/decoders/decoders.h"

#include <webp/decode.h>
#include <webp/demux.h>

// The demuxer has checked that the frame lies within the canvas, the rest of which stays clear.
static bool draw_frame(const picture_file *file, const WebPIterator *frame, bitmap *picture, gnl_error *error) {
    if (!bitmap_create(picture, file->stored, 4, error))
        return false;
    size_t stride = (size_t)picture->size.width * 4;
    size_t start = (size_t)frame->y_offset * stride + (size_t)frame->x_offset * 4;
    if (!WebPDecodeRGBAInto(frame->fragment.bytes, frame->fragment.size, picture->pixels + start,
                            extent_area(picture->size) * 4 - start, (int)stride))
        return picture_file_damaged(file, "its pixels cannot be decoded", error);
    bitmap_flatten(picture);
    return true;
}

// Of an animation, the first frame.
bool decode_webp(const picture_file *file, bitmap *picture, gnl_error *error) {
    WebPDemuxer *chunks = WebPDemux(&(WebPData){(const uint8_t *)file->bytes.data, file->bytes.length});
    WebPIterator frame = {0};
    bool read = chunks && WebPDemuxGetFrame(chunks, 1, &frame)
                    ? check_stored_size(file, WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH),
                                        WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT), error) &&
                          draw_frame(file, &frame, picture, error)
                    : picture_file_damaged(file, "it has no whole frame", error);
    WebPDemuxReleaseIterator(&frame);
    WebPDemuxDelete(chunks);
    return read;
}
