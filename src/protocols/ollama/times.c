#define _POSIX_C_SOURCE 200809L
#include "protocols/ollama/ollama.h"

#include <time.h>

json_t *ollama_time(int64_t seconds) {
    struct tm date;
    char spelled[32];
    const time_t moment = (time_t)seconds;
    bool known = gmtime_r(&moment, &date) && strftime(spelled, sizeof spelled, "%Y-%m-%dT%H:%M:%SZ", &date);
    return json_string(known ? spelled : "1970-01-01T00:00:00Z");
}

json_int_t ollama_nanoseconds(double seconds) {
    return seconds > 1e-9 ? (json_int_t)(seconds * 1e9) : 1;
}
