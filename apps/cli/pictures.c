#include "pictures.h"

#include "base/numbers.h"
#include "pictures/file.h"
#include "pictures/prompt.h"
#include "platform/platform.h"

#include <errno.h>
#include <stdlib.h>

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
    picture_file file;
    bitmap decoded = {0};
    bool loaded = read_file(path, &bytes, error) && picture_file_open(&file, (span){bytes.data, bytes.length}, error) &&
                  picture_file_read(&file, &decoded, error);
    text_free(&bytes);
    if (!loaded) {
        free(decoded.pixels);
        return FAIL(error, error->status, "%s: %s", path, error->message);
    }
    *picture = (gnl_picture){.data = decoded.pixels,
                             .size = extent_area(decoded.size) * 3,
                             .width = decoded.size.width,
                             .height = decoded.size.height,
                             .low_detail = low_detail};
    return true;
}

bool chat_has_pictures(const gnl_chat_desc *chat) {
    for (size_t i = 0; i < chat->message_count; i++)
        if (chat->messages[i].picture_count)
            return true;
    return false;
}

bool pictures_measure_prompt(const gnl_model *model, const gnl_tokenizer *tokenizer, const gnl_chat_desc *chat,
                             uint32_t most_tokens, gnl_tokens *tokens, gnl_error *error) {
    if (!chat_has_pictures(chat))
        return gnl_chat_tokens(tokenizer, chat, tokens, error);
    pictured_chat asked = {.tokenizer = tokenizer, .chat = chat, .most_tokens = most_tokens};
    pictured_chat_use_model(&asked, model);
    bool measured = chat_body_build(&asked.extras.parsed, chat->messages, chat->message_count, error) &&
                    pictured_chat_tokens(&asked, tokens, NULL, error);
    json_decref(asked.extras.parsed);
    return measured;
}
