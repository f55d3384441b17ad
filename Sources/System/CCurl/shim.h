#include <curl/curl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

// Swift cannot call variadic C functions.

static inline CURLcode tidemark_curl_set_number(CURL *curl, CURLoption option, long value) {
    return curl_easy_setopt(curl, option, value);
}

static inline CURLcode tidemark_curl_set_pointer(CURL *curl, CURLoption option, const void *value) {
    return curl_easy_setopt(curl, option, value);
}

static inline CURLcode tidemark_curl_set_writer(CURL *curl, curl_write_callback writer) {
    return curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, writer);
}

static inline CURLcode tidemark_curl_set_on_open(CURL *curl, curl_sockopt_callback on_open) {
    return curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_open);
}

static inline CURLcode tidemark_curl_set_closer(CURL *curl, curl_closesocket_callback closer) {
    return curl_easy_setopt(curl, CURLOPT_CLOSESOCKETFUNCTION, closer);
}

static inline CURLcode tidemark_curl_set_on_request(CURL *curl, curl_prereq_callback on_request) {
    return curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_request);
}

static inline int tidemark_unacknowledged_bytes(curl_socket_t socket) {
    int count = 0;
    return ioctl(socket, SIOCOUTQ, &count) == 0 ? count : 0;
}

static inline long tidemark_curl_number(CURL *curl, CURLINFO info) {
    long value = 0;
    curl_easy_getinfo(curl, info, &value);
    return value;
}

static inline curl_off_t tidemark_curl_offset(CURL *curl, CURLINFO info) {
    curl_off_t value = 0;
    curl_easy_getinfo(curl, info, &value);
    return value;
}

static inline const char *tidemark_curl_text(CURL *curl, CURLINFO info) {
    char *value = 0;
    curl_easy_getinfo(curl, info, &value);
    return value;
}

static inline CURLcode tidemark_curl_start(void) { return curl_global_init(CURL_GLOBAL_DEFAULT); }
