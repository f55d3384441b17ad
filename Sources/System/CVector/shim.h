// Swift's SIMD masks compile to a loop over the lanes. Clang's vectors become SSE2 or NEON, and are inlined into Swift.

typedef signed char tidemark_lanes __attribute__((vector_size(16), aligned(1)));
typedef unsigned long long tidemark_halves __attribute__((vector_size(16)));

// How many of these sixteen bytes come before the first quote, backslash, control or non-ASCII byte.
static inline __attribute__((always_inline)) long tidemark_plain_text_length(const void *sixteen) {
    // As signed numbers, the bytes past ASCII are below a space too.
    tidemark_lanes lanes = *(const tidemark_lanes *)sixteen;
    tidemark_halves hits = (tidemark_halves)((lanes < ' ') | (lanes == '"') | (lanes == '\\'));
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first lane must be the lowest byte");
    return hits[0] ? __builtin_ctzll(hits[0]) >> 3 : hits[1] ? 8 + (__builtin_ctzll(hits[1]) >> 3) : 16;
}

// Asks for the memory to be brought into the cache, without waiting for it. The address need not be valid.
static inline __attribute__((always_inline)) void tidemark_prefetch(const void *start, long count) {
    for (long offset = 0; offset < count; offset += 64) __builtin_prefetch((const char *)start + offset);
}

// Swift's Glibc leaves out this GNU extension, which searches in linear time.
extern void *memmem(const void *text, __SIZE_TYPE__ text_size, const void *run, __SIZE_TYPE__ run_size);

// The offset at which the run first occurs in the text, or -1.
static inline long tidemark_find(const void *text, long text_size, const void *run, long run_size) {
    const char *found = text_size >= run_size ? (const char *)memmem(text, text_size, run, run_size) : 0;
    return found ? found - (const char *)text : -1;
}
