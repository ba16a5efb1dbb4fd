/* What this library adds to the original's. */
#include "check.h"

static void counts_are(SteadqQueue *q, uint64_t ready, uint64_t delayed, uint64_t receipts) {
    SteadqCounts counts = {.size = sizeof counts};
    OK(steadq_counts(q, &counts));
    CHECK(counts.ready == ready && counts.delayed == delayed && counts.receipts == receipts);
}

int main(void) {
    SteadqQueue *q = make_queue("q", 0), *other = make_queue("other", 0);
    SteadqLease *lease;
    FAILS(steadq_lease_wait(q, MINUTE, 1000, &lease), STEADQ_NOT_COMMITTED, "queue empty");

    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], "piped", 5) == 5 && close(ends[1]) == 0);
    OK(steadq_enqueue_fd(q, ends[0], NULL, NULL));
    CHECK(close(ends[0]) == 0);
    SteadqMetadata metadata[] = {{"user", "ann"}, {"a", ""}};
    SteadqJobOptions urgent = {
        .size = sizeof urgent, .priority = -5, .metadata = metadata, .metadata_count = 2, .max_attempts = 2};
    SteadqJobOptions later = {.size = sizeof later, .delay_ns = 60 * MINUTE};
    OK(steadq_enqueue_with(q, BYTES("urgent"), &urgent, NULL));
    OK(steadq_enqueue_with(q, BYTES("later"), &later, NULL));
    counts_are(q, 2, 1, 0);

    char text[64];
    lease = expect(q, "urgent");
    CHECK(steadq_lease_metadata(lease, "user", text, sizeof text) == 0 && !strcmp(text, "ann"));
    CHECK(steadq_lease_metadata_key(lease, 1, text, sizeof text) == 0 && !strcmp(text, "user"));
    FAILS(steadq_lease_metadata(lease, "absent", text, sizeof text), STEADQ_NOT_COMMITTED, "no metadata key");
    FAILS(steadq_lease_metadata_key(lease, 2, text, sizeof text), STEADQ_NOT_COMMITTED, "has 2");
    OK(steadq_release(q, lease));
    lease = expect(q, "urgent");
    CHECK(steadq_lease_attempt(lease) == 1);
    OK(steadq_retry_after(q, lease, 60 * MINUTE));
    OK(steadq_move(q, expect(q, "piped"), other));
    counts_are(q, 0, 2, 0);
    SteadqPayloadReader *reader;
    OK(steadq_pop(other, NULL, &reader));
    CHECK(steadq_reader_payload_len(reader) == 5);
    counts_are(other, 0, 0, 1);

    SteadqBatch *batch;
    SteadqJobOptions member = {.size = sizeof member, .key = "k", .group = "g", .limit_key = "l"};
    SteadqJobOptions follower = {.size = sizeof follower, .after = "g", .priority = -1};
    SteadqJobOptions bad = {.size = sizeof bad, .priority = 40000};
    OK(steadq_batch_new(other, true, &batch));
    OK(steadq_batch_enqueue(batch, BYTES("dropped"), NULL));
    FAILS(steadq_batch_enqueue(batch, BYTES("bad"), &bad), STEADQ_NOT_COMMITTED, "priority");
    FAILS(steadq_batch_commit(batch), STEADQ_NOT_COMMITTED, "priority");
    OK(steadq_batch_enqueue(batch, BYTES("member"), &member));
    OK(steadq_batch_enqueue(batch, BYTES("again"), &member));
    OK(steadq_batch_enqueue(batch, BYTES("follower"), &follower));
    counts_are(other, 0, 0, 1);
    OK(steadq_batch_commit(batch));
    SteadqJobId first, second;
    bool duplicate;
    CHECK(steadq_batch_result(batch, 0, &first, &duplicate) == 0 && !duplicate);
    CHECK(steadq_batch_result(batch, 1, &second, &duplicate) == 0 && duplicate);
    CHECK(!memcmp(&first, &second, sizeof first));
    FAILS(steadq_batch_result(batch, 3, NULL, NULL), STEADQ_NOT_COMMITTED, "has 3");
    OK(steadq_ack(other, expect(other, "member")));
    OK(steadq_ack(other, expect(other, "follower")));

    /* Structs from an older and from a newer header. */
    urgent.size = offsetof(SteadqJobOptions, delay_ns), urgent.metadata = (void *)1;
    OK(steadq_enqueue_with(other, BYTES("old"), &urgent, NULL));
    struct { SteadqJobOptions known; uint64_t added; } newer = {{.size = sizeof newer}, 0};
    OK(steadq_enqueue_with(other, BYTES("new"), &newer.known, NULL));
    newer.added = 1;
    FAILS(steadq_enqueue_with(other, BYTES("new"), &newer.known, NULL), STEADQ_UNSUPPORTED, "upgrade");
    SteadqCounts old = {.size = offsetof(SteadqCounts, leased), .leased = 77};
    CHECK(steadq_counts(other, &old) == 0 && old.ready == 2 && old.leased == 77);
    return 0;
}
