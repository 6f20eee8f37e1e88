#include "pictures.h"

#include "base/numbers.h"
#include "base/text.h"
#include "platform/platform.h"

#include <errno.h>

enum { FILE_MAX_MIB = 256 };

static bool read_stream(FILE *file, text *bytes, gnl_error *error) {
    char block[16384];
    while (!feof(file) && !ferror(file) && !bytes->failed && bytes->length <= FILE_MAX_MIB * MIB) {
        size_t length = fread(block, 1, sizeof block, file);
        text_append(bytes, block, length);
    }
    if (ferror(file))
        return FAIL(error, GNL_ERROR_IO, "cannot be read (%s); name a JPEG, PNG or WebP file", strerror(errno));
    if (bytes->length > FILE_MAX_MIB * MIB)
        return FAIL(error, GNL_ERROR_LIMIT, "is over %d MiB; scale the picture down", FILE_MAX_MIB);
    return !bytes->failed || FAIL_MEMORY(error);
}

static bool read_file(const char *path, text *bytes, gnl_error *error) {
    FILE *file = platform_open(path, "rb");
    if (!file && strstr(path, "://"))
        return FAIL(error, GNL_ERROR_ARGUMENT, "is an address; download the picture, and give its path");
    if (!file)
        return FAIL(error, GNL_ERROR_IO, "cannot be opened (%s); check the path", strerror(errno));
    bool read = read_stream(file, bytes, error);
    fclose(file);
    return read;
}

bool picture_load(const char *path, bool low_detail, gnl_picture *picture, gnl_error *error) {
    text bytes = {0};
    bool loaded = read_file(path, &bytes, error) && gnl_picture_decode(bytes.data, bytes.length, picture, error);
    text_free(&bytes);
    picture->low_detail = low_detail;
    return loaded || FAIL(error, error->status, "%s: %s", path, error->message);
}

bool chat_has_pictures(const gnl_chat_desc *chat) {
    for (size_t i = 0; i < chat->message_count; i++)
        if (chat->messages[i].picture_count)
            return true;
    return false;
}

bool pictures_measure_prompt(const gnl_model *model, const gnl_chat_desc *chat, uint32_t most_tokens,
                             gnl_tokens *tokens, gnl_error *error) {
    *tokens = (gnl_tokens){0};
    return chat_has_pictures(chat) ? gnl_chat_length(model, chat, most_tokens, &tokens->count, error)
                                   : gnl_chat_tokens(gnl_model_tokenizer(model), chat, tokens, error);
}
