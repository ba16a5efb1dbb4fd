/* Results: kept by an ack, read back, waited for, and missing for each reason. */
#include "check.h"

#include <pthread.h>

static SteadqQueue *q;

static SteadqJobId put(const char *payload) {
    SteadqJobOptions options = {.size = sizeof options, .result = 1};
    SteadqJobId id;
    OK(steadq_enqueue_with(q, BYTES(payload), &options, &id));
    return id;
}

static void expect_result(SteadqJobId id, uint64_t timeout, const char *want, size_t length) {
    SteadqPayloadReader *reader;
    uint8_t got[64];
    size_t count;
    int state;
    OK(steadq_result(q, &id, timeout, &state, &reader));
    OK(steadq_reader_read(reader, got, sizeof got, 0, &count));
    CHECK(state == STEADQ_JOB_ACKED && count == length && memcmp(got, want, length) == 0);
    steadq_reader_free(reader);
}

static void expect_none(SteadqJobId id, uint64_t timeout, int want, const char *why) {
    SteadqPayloadReader *reader;
    int state;
    FAILS(steadq_result(q, &id, timeout, &state, &reader), STEADQ_NOT_COMMITTED, why);
    CHECK(state == want && reader == NULL);
}

static void *answer(void *unused) {
    OK(steadq_ack_with_result(q, expect(q, "waited"), (const uint8_t *)"a\0b", 3));
    return unused;
}

int main(void) {
    q = make_queue("q", 0);

    SteadqJobId id = put("waited");
    expect_none(id, 0, STEADQ_JOB_UNFINISHED, "not finished");
    expect_none(id, SECOND / 100, STEADQ_JOB_UNFINISHED, "not finished");
    pthread_t worker;
    CHECK(pthread_create(&worker, NULL, answer, NULL) == 0);
    expect_result(id, STEADQ_FOREVER, "a\0b", 3);
    pthread_join(worker, NULL);

    id = put("streamed");
    SteadqLease *lease = expect(q, "streamed");
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], "piped", 5) == 5 && close(ends[1]) == 0);
    FAILS(steadq_ack_with_result_fd(q, lease, -1), STEADQ_IO_FAILURE, "descriptor");
    OK(steadq_ack_with_result_fd(q, lease, ends[0]));
    OK(steadq_ack_with_result(q, lease, BYTES("too late")));
    expect_result(id, 0, "piped", 5);

    id = put("empty");
    OK(steadq_ack_with_result(q, expect(q, "empty"), NULL, 0));
    expect_result(id, 0, "", 0);

    id = put("plain");
    OK(steadq_ack(q, expect(q, "plain")));
    expect_none(id, STEADQ_FOREVER, STEADQ_JOB_ACKED, "without a result");

    id = put("dead");
    lease = expect(q, "dead");
    OK(steadq_bury(q, lease, 1));
    FAILS(steadq_ack_with_result(q, lease, BYTES("lost")), STEADQ_NOT_COMMITTED, "lease lost");
    expect_none(id, STEADQ_FOREVER, STEADQ_JOB_FAILED, "dead");

    id.bytes[15] ^= 1;
    expect_none(id, STEADQ_FOREVER, STEADQ_JOB_UNKNOWN, "is not in");
    steadq_close(q);
    return 0;
}
