/* Only what the original's header has, with its types spelled out. It links by the original's name. */
#include "check.h"

#define HAS_TYPE(function, result, ...) result(*const typed_##function)(__VA_ARGS__) = steadq_##function
typedef struct SteadqQueue *Q;
typedef struct SteadqLease *L;
typedef const struct SteadqLease *CL;
typedef struct SteadqPayloadReader *R;
HAS_TYPE(abi_version, unsigned, void);
HAS_TYPE(last_error, const char *, void);
HAS_TYPE(last_ticket_json, const char *, void);
HAS_TYPE(free_string, void, const char *);
HAS_TYPE(init, Q, const char *, unsigned);
HAS_TYPE(open, Q, const char *);
HAS_TYPE(close, void, Q);
HAS_TYPE(lease_free, void, L);
HAS_TYPE(reader_free, void, R);
HAS_TYPE(enqueue, int, Q, const uint8_t *, size_t, const char *, unsigned, struct SteadqJobId *);
HAS_TYPE(lease, int, Q, uint64_t, L *);
HAS_TYPE(renew, int, Q, L, uint64_t);
HAS_TYPE(lease_verify, int, Q, L);
HAS_TYPE(ack, int, Q, L);
HAS_TYPE(retry, int, Q, L);
HAS_TYPE(bury, int, Q, L, unsigned);
HAS_TYPE(recover, int, Q);
HAS_TYPE(resolve, int, Q, const uint8_t *, size_t, int);
HAS_TYPE(lease_job_id, void, CL, SteadqJobId *);
HAS_TYPE(lease_generation, uint64_t, CL);
HAS_TYPE(lease_payload_length, uint64_t, CL);
HAS_TYPE(lease_attempt, unsigned, CL);
HAS_TYPE(lease_boot_id, int, CL, char *, size_t);
HAS_TYPE(lease_content_type, int, CL, char *, size_t);
HAS_TYPE(lease_source_path, int, CL, char *, size_t);
HAS_TYPE(lease_open_reader, int, Q, CL, R *);
HAS_TYPE(reader_read, int, const SteadqPayloadReader *, uint8_t *, size_t, uint64_t, size_t *);
HAS_TYPE(reader_payload_len, uint64_t, const SteadqPayloadReader *);

int main(void) {
    Q q = steadq_init("q", 4);
    if (!q) {
        CHECK(strstr(last_error(), "allow-unsupported-fs"));
        steadq_close(make_queue("q", 0));
        q = steadq_open("q");
    }
    CHECK(q && steadq_abi_version() == 1 && !steadq_last_error() && !steadq_last_ticket_json());
    CHECK(!steadq_init("q", 4) && strstr(last_error(), "already a queue"));

    L lease = (L)&lease;
    CHECK(steadq_lease(q, MINUTE, &lease) == STEADQ_NOT_COMMITTED && !lease && !strcmp(last_error(), "queue empty"));
    SteadqJobId put, leased;
    OK(steadq_enqueue(q, BYTES("hello"), "text/plain", 2, &put));
    OK(steadq_lease(q, MINUTE, &lease));
    steadq_lease_job_id(lease, &leased);
    CHECK(!memcmp(put.bytes, leased.bytes, 16) && steadq_lease_attempt(lease) == 1);
    CHECK(steadq_lease_payload_length(lease) == 5);
    OK(steadq_renew(q, lease, MINUTE));
    CHECK(steadq_lease_generation(lease) == 2);
    OK(steadq_lease_verify(q, lease));

    char text[300] = "q/", boot[37];
    OK(steadq_lease_source_path(lease, text + 2, sizeof text - 2));
    CHECK(access(text, F_OK) == 0);
    OK(steadq_lease_content_type(lease, text, 11));
    CHECK(!strcmp(text, "text/plain"));
    FAILS(steadq_lease_content_type(lease, text, 10), STEADQ_NOT_COMMITTED, "needs 11 bytes");
    OK(steadq_lease_boot_id(lease, text, 37));
    CHECK(fgets(boot, sizeof boot, fopen("/proc/sys/kernel/random/boot_id", "r")) && !strcmp(text, boot));

    OK(steadq_retry(q, lease));
    CHECK(steadq_ack(q, lease) == STEADQ_NOT_COMMITTED && !strcmp(last_error(), "lease lost"));
    steadq_lease_free(lease);
    OK(steadq_lease(q, MINUTE, &lease));
    R reader;
    size_t count;
    OK(steadq_lease_open_reader(q, lease, &reader));
    OK(steadq_ack(q, lease));
    OK(steadq_ack(q, lease));
    steadq_lease_free(lease);
    OK(steadq_reader_read(reader, (uint8_t *)text, 100, 1, &count));
    CHECK(count == 4 && !memcmp(text, "ello", 4) && steadq_reader_payload_len(reader) == 5);
    OK(steadq_reader_read(reader, (uint8_t *)text, 100, 5, &count));
    CHECK(count == 0);
    steadq_reader_free(reader);

    OK(steadq_enqueue(q, NULL, 0, NULL, 1, NULL));
    OK(steadq_lease(q, MINUTE, &lease));
    steadq_close(q);
    q = steadq_open("q"); /* a lease goes on under a new handle */
    OK(steadq_bury(q, lease, 1));
    steadq_lease_free(lease);
    OK(steadq_recover(q));
    steadq_close(q);
    return 0;
}
