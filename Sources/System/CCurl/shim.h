#include <curl/curl.h>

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
