#include "base/numbers.h"
#include "commands.h"
#include "formats/file_names.h"
#include "hints.h"
#include "output.h"
#include "system.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_MISUSED };

static const command commands[] = {
    {"run", "MODEL [QUESTION | -p TEXT] [-f FILE] [OPTIONS]", "Answer one prompt", command_run},
    {"chat", "MODEL [OPTIONS]", "Hold a conversation", command_chat},
    {"serve", "[MODEL...] [OPTIONS]", "Serve models, or all that are downloaded, by API and chat page", command_serve},
    {"embed", "MODEL [-p TEXT | -f FILE] [OPTIONS]", "Print a vector for each text", command_embed},
    {"rerank", "MODEL QUERY [-f FILE] [OPTIONS]", "Sort documents by how well they answer a query", command_rerank},
    {"transcribe", "MODEL FILE [OPTIONS]", "Write down what is said in a recording", command_transcribe},
    {"pull", "MODEL [OPTIONS]", "Download or update a model, and print its path", command_pull},
    {"list", "[OPTIONS]", "List the downloaded models, with their sizes", command_list},
    {"rm", "MODEL... [OPTIONS]", "Remove downloaded models", command_rm},
    {"info", "MODEL [OPTIONS]", "Describe a model: whether it runs, and the memory it needs", command_info},
    {"devices", "[OPTIONS]", "List the GPUs, and say which is chosen", command_devices},
    {"tokenize", "MODEL [-p TEXT | -f FILE] [OPTIONS]", "Print a text's token ids", command_tokenize},
    {"template", "MODEL [-f REQUEST.json] [OPTIONS]", "Print the prompt for an OpenAI chat request", command_template},
    {"eval", "MODEL (-f FILE | --tokens IDS --logits OUT.npy) [OPTIONS]", "Compute perplexity or logits", command_eval},
    {"bench", "MODEL [OPTIONS]", "Measure prefill and decode speed", command_bench},
    {"tune", "[MODEL] [OPTIONS]", "Find and store the fastest kernel shapes for this GPU", command_tune},
};

static void print_overview(FILE *to) {
    fputs("gunnel runs language models on any GPU, through WebGPU.\n\nUsage: gunnel COMMAND [MODEL] [OPTIONS]\n\n", to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\nMODEL is a GGUF file, a Hugging Face folder, or hf:owner/repo[:quant or file]. For example:\n\n"
          "  gunnel run hf:HuggingFaceTB/SmolLM2-135M-Instruct \"What is a gunnel?\"\n\n"
          "'gunnel COMMAND --help' lists a command's options, and 'gunnel --version' prints the version.\n",
          to);
}

static bool no_such_command(invocation *call, const char *word, gnl_error *error) {
    nearest_search search = {.typed = span_of(word)};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        nearest_offer(&search, commands[i].name);
    nearest_offer(&search, "help");
    const char *meant = hint_translate(search.typed);
    if (meant && (meant[0] != '-' || strcmp(meant, "--version") == 0) && meant[0] != '/')
        search.nearest = meant;
    if (strpbrk(word, "/\\:") || name_ends_with(word, ".gguf"))
        return MISUSE(call, error, "there is no command '%s'; did you mean 'gunnel run %s'?", word, word);
    if (search.nearest)
        return MISUSE(call, error, "there is no command '%s'; did you mean 'gunnel %s'?", word, search.nearest);
    if (word[0] == '-')
        return MISUSE(call, error,
                      "there is no command '%s'; the command and the model come first, as in 'gunnel run "
                      "model.gguf' or 'gunnel run hf:owner/repo'",
                      word);
    return MISUSE(call, error, "there is no command '%s'", word);
}

static bool dispatch(char **words, invocation *call, gnl_error *error) {
    char *help_option[] = {"--help", NULL};
    span name = span_of(words[0]);
    if (span_is(name, "--version")) {
        printf("gunnel %s\n", gnl_version());
        return true;
    }
    bool help = span_is(name, "help") || span_is(name, "--help") || span_is(name, "-h");
    if (help && !words[1]) {
        print_overview(stdout);
        return true;
    }
    const char *wanted = words[help ? 1 : 0];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(wanted, commands[i].name) == 0) {
            invocation made = {.command = &commands[i], .arguments = help ? help_option : words + 1};
            bool done = commands[i].run(&made, error) || made.helped;
            *call = (invocation){.command = made.command, .misused = made.misused};
            return done;
        }
    return no_such_command(call, wanted, error);
}

int main(int count, char **words) {
    words = system_start(words);
    if (count < 2) {
        print_overview(stderr);
        return EXIT_MISUSED;
    }
    invocation call = {0};
    gnl_error error = {0};
    if (dispatch(words + 1, &call, &error) && output_flush(&error))
        return EXIT_DONE;
    // A reader that has left, as `head` does, needs no message.
    if (error.message[0])
        notice_error(&error);
    if (!call.misused)
        return EXIT_FAILED;
    notice("See 'gunnel %s%s--help'.", call.command ? call.command->name : "", call.command ? " " : "");
    return EXIT_MISUSED;
}
