#include "audio/wrappers.h"

#include "base/numbers.h"

#include <string.h>

void sound_bytes_peek(sound_bytes *bytes, uint64_t position, uint8_t *into, size_t count) {
    uint64_t before = bytes->position;
    bytes->position = position;
    memset(into, 0, count);
    sound_bytes_read(bytes, into, count);
    bytes->position = before;
}

uint64_t little_endian(const uint8_t *bytes, size_t count) {
    uint64_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

static void drop_start(sound_bytes *bytes, uint64_t count) {
    count = MIN(count, bytes->length);
    bytes->start += count;
    bytes->length -= count;
}

bool drop_opening_tags(sound_bytes *bytes) {
    enum { HEADER = 10, MOST_TAGS = 16 };
    int tags = 0;
    for (uint8_t head[HEADER]; tags < MOST_TAGS; tags++) {
        sound_bytes_peek(bytes, 0, head, sizeof head);
        if (memcmp(head, "ID3", 3) != 0)
            break;
        uint32_t length = (head[6] & 127U) << 21 | (head[7] & 127U) << 14 | (head[8] & 127U) << 7 | (head[9] & 127U);
        bool has_footer = head[5] & 16;
        drop_start(bytes, length + (has_footer ? 2 * HEADER : HEADER));
    }
    return tags > 0;
}

// Whether the last `count` bytes begin with `word`.
static bool ends_with(sound_bytes *bytes, const char *word, uint8_t *tail, size_t count) {
    if (bytes->length < count)
        return false;
    sound_bytes_peek(bytes, bytes->length - count, tail, count);
    return memcmp(tail, word, strlen(word)) == 0;
}

void drop_closing_tags(sound_bytes *bytes) {
    enum { ID3_BYTES = 128, APE_FOOTER = 32, APE_LENGTH = 12, APE_LAST_FLAGS = 23 };
    uint8_t tail[ID3_BYTES];
    if (ends_with(bytes, "TAG", tail, ID3_BYTES))
        bytes->length -= ID3_BYTES;
    if (!ends_with(bytes, "APETAGEX", tail, APE_FOOTER))
        return;
    bool has_header = tail[APE_LAST_FLAGS] & 128;
    uint64_t length = little_endian(tail + APE_LENGTH, 4) + (has_header ? APE_FOOTER : 0);
    bytes->length -= length < bytes->length ? length : 0;
}

// A chunk is a name, a length and its data, padded to an even length.
bool drop_wav_around_mp3(sound_bytes *bytes) {
    enum { FIRST_CHUNK = 12, HEAD = 8, MOST_CHUNKS = 1024, MPEG = 0x50, MPEG_LAYER_3 = 0x55 };
    uint8_t head[HEAD + 2];
    sound_bytes_peek(bytes, 0, head, sizeof head);
    if (memcmp(head, "RIFF", 4) != 0)
        return false;
    uint64_t at = FIRST_CHUNK, encoding = 0;
    for (int chunks = 0; chunks < MOST_CHUNKS && at < bytes->length; chunks++) {
        sound_bytes_peek(bytes, at, head, sizeof head);
        uint64_t length = little_endian(head + 4, 4);
        if (memcmp(head, "fmt ", 4) == 0)
            encoding = little_endian(head + HEAD, 2);
        if (memcmp(head, "data", 4) == 0 && (encoding == MPEG || encoding == MPEG_LAYER_3)) {
            drop_start(bytes, at + HEAD);
            bytes->length = MIN(bytes->length, length);
            return true;
        }
        at += HEAD + ROUND_UP(length, 2);
    }
    return false;
}
