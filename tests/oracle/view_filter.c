// Shows what a model would be given of conversations with pictures, without a GPU or an encoder.
//
//     view_filter FOLDER FAMILY PATCH MERGE SIDE PIXELS
//
// Each line of stdin is a chat request, which may have "most_tokens". Each line of stdout has its "tokens" and "views",
// or its "error". The views' pixels go to the file PIXELS, one after the other.
#include "models/picture_settings.h"
#include "native/files.h"
#include "pictures/prompt.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>

static json_t *answer(const pictured_chat *asked, FILE *pixels) {
    gnl_tokens tokens = {0};
    prompt_views views = {0};
    gnl_error error = {0};
    json_t *ids = json_array(), *places = json_array();
    bool fine = pictured_chat_tokens(asked, &tokens, &views, &error);
    for (size_t i = 0; fine && i < tokens.count; i++)
        json_array_append_new(ids, json_integer(tokens.ids[i]));
    for (const encoded_span *view = views.spans; fine && view < views.spans + views.count; view++) {
        json_array_append_new(places, json_pack("[iiii]", view->first, view->count, view->width, view->height));
        fwrite(view->pixels, 3, (size_t)view->width * view->height, pixels);
    }
    free(tokens.ids);
    prompt_views_free(&views);
    return json_pack("{so so ss*}", "tokens", ids, "views", places, "error", fine ? NULL : error.message);
}

int main(int count, char **words) {
    gnl_error error = {.message = "wrong usage"};
    model_files *files = count == 7 ? model_files_open(words[1], true, &error) : NULL;
    gnl_tokenizer *tokenizer = files ? tokenizer_create(model_files_checkpoint(files), &error) : NULL;
    FILE *pixels = tokenizer ? fopen(words[6], "wb") : NULL;
    if (!pixels) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    const vision_info vision = {.family = (vision_family)strtoul(words[2], NULL, 10),
                                .patch_size = (uint32_t)strtoul(words[3], NULL, 10),
                                .merge = (uint32_t)strtoul(words[4], NULL, 10),
                                .side = (uint32_t)strtoul(words[5], NULL, 10),
                                .most_rows = 8192};
    for (json_t *request; (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)); json_decref(request)) {
        const pictured_chat asked = {
            .tokenizer = tokenizer,
            .chat = &(gnl_chat_desc){.chat_template = json_string_value(json_object_get(request, "template"))},
            .extras.parsed = request,
            .most_tokens = (uint32_t)json_integer_value(json_object_get(request, "most_tokens")),
            .style = {.vision = &vision, .settings = picture_settings_read(model_files_checkpoint(files))},
            .vocabulary = tokenizer_size(tokenizer)};
        json_t *result = answer(&asked, pixels);
        json_dumpf(result, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(result);
    }
    gnl_tokenizer_free(tokenizer);
    model_files_close(files);
    return fclose(pixels) != 0;
}
