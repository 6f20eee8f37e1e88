#define _DEFAULT_SOURCE
#include "system.h"

#include <signal.h>
#include <stdlib.h>

// A signal handler can reach nothing but a global.
static volatile sig_atomic_t interrupted;

static void on_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

bool system_interrupted(void) {
    return interrupted;
}

#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <shellapi.h>

static void append_utf8(text *to, const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *bytes = malloc((size_t)size);
    if (bytes && WideCharToMultiByte(CP_UTF8, 0, wide, -1, bytes, size, NULL, NULL))
        text_add(to, bytes);
    else
        to->failed = true;
    free(bytes);
}

char **system_start(char **arguments) {
    SetConsoleOutputCP(CP_UTF8);
    _setmode(_fileno(stdin), _O_BINARY);
    if (!system_is_terminal(stdout))
        _setmode(_fileno(stdout), _O_BINARY);
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    for (int i = 0; wide && i < count && arguments[i]; i++) {
        text word = {0};
        append_utf8(&word, wide[i]);
        if (!word.failed)
            arguments[i] = word.data;
    }
    LocalFree(wide);
    return arguments;
}

bool system_is_terminal(FILE *stream) {
    DWORD mode = 0;
    return GetConsoleMode((HANDLE)_get_osfhandle(_fileno(stream)), &mode);
}

bool system_input_is_piped(void) {
    return _fileno(stdin) >= 0 && !system_is_terminal(stdin);
}

void system_catch_interrupt(bool caught) {
    interrupted = 0;
    signal(SIGINT, caught ? on_interrupt : SIG_DFL);
}

// The console does its own editing and history.
line_outcome system_edit_line(const char *prompt, text *line) {
    wchar_t wide[16384];
    DWORD length = 0;
    fputs(prompt, stderr);
    system_catch_interrupt(true);
    bool got = ReadConsoleW(GetStdHandle(STD_INPUT_HANDLE), wide, 16383, &length, NULL);
    wide[length] = L'\0';
    wide[wcscspn(wide, L"\r\n")] = L'\0';
    append_utf8(line, wide);
    if (!got || wide[0] == 0x1a) // Ctrl-Z
        return LINE_NONE_LEFT;
    return length == 0 ? LINE_ABANDONED : LINE_READ;
}

// The console's queue also holds the release of the Enter key, so it cannot tell.
bool system_input_waiting(void) {
    return false;
}

#else

#include <editline/readline.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <unistd.h>

char **system_start(char **arguments) {
    signal(SIGPIPE, SIG_IGN);
    return arguments;
}

bool system_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

// nohup leaves it open for writing only.
bool system_input_is_piped(void) {
    int flags = fcntl(STDIN_FILENO, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_WRONLY && !system_is_terminal(stdin);
}

// A second Ctrl-C ends the program.
static void handle_interrupt(void (*handler)(int), int flags) {
    interrupted = 0;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)SA_RESETHAND | flags}, NULL);
}

// A write to a slow terminal must not fail on Ctrl-C.
void system_catch_interrupt(bool caught) {
    handle_interrupt(caught ? on_interrupt : SIG_DFL, SA_RESTART);
}

static void set_up_editor(void) {
    // libedit drops all but ASCII unless the locale has wide characters.
    if (!setlocale(LC_CTYPE, "") || MB_CUR_MAX == 1)
        setlocale(LC_CTYPE, "C.UTF-8");
    rl_outstream = stderr;
    rl_inhibit_completion = 1; // a tab is text
}

void system_remember_line(const char *line) {
    set_up_editor();
    add_history(line);
}

line_outcome system_edit_line(const char *prompt, text *line) {
    set_up_editor();
    handle_interrupt(on_interrupt, 0); // so that the read returns
    char *typed = readline(prompt);
    bool abandoned = interrupted;
    system_catch_interrupt(false);
    if (!typed) {
        fputc('\n', stderr);
        return abandoned ? LINE_ABANDONED : LINE_NONE_LEFT;
    }
    if (*typed)
        add_history(typed);
    text_add(line, typed);
    free(typed);
    return LINE_READ;
}

// A long paste arrives in parts, a moment apart.
bool system_input_waiting(void) {
    return system_is_terminal(stdin) && poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 5) > 0;
}

#endif
