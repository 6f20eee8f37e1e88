#define _DEFAULT_SOURCE
#include "server/sockets.h"

#include "platform/platform.h"

#ifdef _WIN32
#define poll WSAPoll
#define SHUT_WR SD_SEND
#define SHUT_RDWR SD_BOTH
#else
#include <poll.h>
#endif

enum { LINGER_SECONDS = 5, LINGER_SILENCE_MILLISECONDS = 1000 };

bool address_parse(span host, struct sockaddr_storage *address) {
    char number[64];
    size_t bracket = host.length > 2 && host.data[0] == '[' && host.data[host.length - 1] == ']';
    if (host.length >= sizeof number)
        return false;
    snprintf(number, sizeof number, "%.*s", (int)(host.length - 2 * bracket), host.data + bracket);
    return uv_ip4_addr(number, 0, (struct sockaddr_in *)address) == 0 ||
           uv_ip6_addr(number, 0, (struct sockaddr_in6 *)address) == 0;
}

static bool look_up(const char *host, struct sockaddr_storage *address, gnl_error *error) {
    uv_getaddrinfo_t lookup;
    int refusal = uv_getaddrinfo(uv_default_loop(), &lookup, NULL, host, NULL, NULL);
    if (refusal)
        return FAIL(error, GNL_ERROR_ARGUMENT, "'%s' is no address of this machine (%s); give one with no port", host,
                    uv_strerror(refusal));
    const struct addrinfo *found = lookup.addrinfo;
    while (found->ai_family != AF_INET && found->ai_next)
        found = found->ai_next;
    found = found->ai_family == AF_INET ? found : lookup.addrinfo;
    memcpy(address, found->ai_addr, found->ai_addrlen);
    uv_freeaddrinfo(lookup.addrinfo);
    return true;
}

bool address_find(const char *host, uint32_t port, struct sockaddr_storage *address, gnl_error *error) {
    if (!address_parse(span_of(host), address) && !look_up(host, address, error))
        return false;
    if (address->ss_family == AF_INET)
        ((struct sockaddr_in *)address)->sin_port = htons((uint16_t)port);
    else
        ((struct sockaddr_in6 *)address)->sin6_port = htons((uint16_t)port);
    return true;
}

bool address_is_loopback(const struct sockaddr_storage *address) {
    char number[64] = "";
    uv_ip_name((const struct sockaddr *)address, number, sizeof number);
    return strncmp(number, "127.", 4) == 0 || strcmp(number, "::1") == 0;
}

void address_append_url(text *url, const struct sockaddr_storage *address, unsigned port) {
    char number[64] = "";
    uv_ip_name((const struct sockaddr *)address, number, sizeof number);
    if (address->ss_family == AF_INET)
        text_printf(url, "http://%s:%u", strcmp(number, "0.0.0.0") == 0 ? "127.0.0.1" : number, port);
    else
        text_printf(url, "http://[%s]:%u", strcmp(number, "::") == 0 ? "::1" : number, port);
}

static bool is_readable(uv_os_sock_t peer, int milliseconds) {
    return poll(&(struct pollfd){.fd = peer, .events = POLLIN}, 1, milliseconds) > 0;
}

bool socket_has_hung_up(uv_os_sock_t peer) {
    char next = 0;
    return is_readable(peer, 0) && recv(peer, &next, 1, MSG_PEEK) <= 0;
}

void socket_cut(uv_os_sock_t peer) {
    shutdown(peer, SHUT_RDWR);
}

void socket_linger(uv_os_sock_t peer) {
    char dropped[16384];
    shutdown(peer, SHUT_WR);
    double deadline = platform_seconds() + LINGER_SECONDS;
    while (platform_seconds() < deadline && is_readable(peer, LINGER_SILENCE_MILLISECONDS))
        if (recv(peer, dropped, sizeof dropped, 0) <= 0)
            return;
}
