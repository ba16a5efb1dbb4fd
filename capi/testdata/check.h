#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <steadq.h>

#define SECOND UINT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define BYTES(text) (const uint8_t *)(text), strlen(text)

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: %s (last error: %s)\n", __FILE__, __LINE__, #condition, last_error()); \
            _exit(1);                                                                                        \
        }                                                                                                    \
    } while (0)
#define OK(call) CHECK((call) == STEADQ_OK)
#define FAILS(call, code, text) CHECK((call) == (code) && strstr(last_error(), text))

static inline const char *last_error(void) { return steadq_last_error() ? steadq_last_error() : "none"; }

static inline SteadqQueue *make_queue(const char *path, uint64_t flags) {
    SteadqInitOptions options = {.size = sizeof options, .flags = flags | STEADQ_ALLOW_UNSUPPORTED_FS, .shards = 1};
    SteadqQueue *queue;
    OK(steadq_init_with(path, &options, &queue));
    return queue;
}

/* Leases the next job and reads it into text, which has 64 bytes. */
static inline SteadqLease *next(SteadqQueue *queue, char *text) {
    SteadqLease *lease;
    SteadqPayloadReader *reader;
    size_t count;
    OK(steadq_lease_wait(queue, MINUTE, STEADQ_FOREVER, &lease));
    OK(steadq_lease_open_reader(queue, lease, &reader));
    OK(steadq_reader_read(reader, (uint8_t *)text, 63, 0, &count));
    text[count] = '\0';
    steadq_reader_free(reader);
    return lease;
}

static inline SteadqLease *expect(SteadqQueue *queue, const char *want) {
    char text[64];
    SteadqLease *lease = next(queue, text);
    CHECK(strcmp(text, want) == 0);
    return lease;
}
