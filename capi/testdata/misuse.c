/* Nothing that a host does wrong may kill or hang it. */
#include "check.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define REFUSED(call) CHECK((call) == STEADQ_NOT_COMMITTED && steadq_last_error())

static void *wait_for_ever(void *queue) {
    SteadqLease *lease;
    FAILS(steadq_lease_wait(queue, MINUTE, STEADQ_FOREVER, &lease), STEADQ_NOT_COMMITTED, "closed");
    return NULL;
}

static void every_call_refuses(SteadqQueue *q, SteadqLease *l) {
    SteadqLease *lease;
    SteadqPayloadReader *reader;
    SteadqBatch *batch;
    SteadqCounts counts = {.size = sizeof counts};
    REFUSED(steadq_enqueue(q, NULL, 0, NULL, 1, NULL));
    REFUSED(steadq_enqueue_fd(q, 0, NULL, NULL));
    REFUSED(steadq_lease(q, MINUTE, &lease));
    REFUSED(steadq_pop(q, NULL, &reader));
    REFUSED(steadq_batch_new(q, false, &batch));
    REFUSED(steadq_counts(q, &counts));
    REFUSED(steadq_recover(q));
    REFUSED(steadq_reopen(q));
    REFUSED(steadq_resolve(q, BYTES("{}"), 0));
    REFUSED(steadq_renew(q, l, MINUTE));
    REFUSED(steadq_lease_verify(q, l));
    REFUSED(steadq_ack(q, l));
    REFUSED(steadq_retry(q, l));
    REFUSED(steadq_release(q, l));
    REFUSED(steadq_bury(q, l, 0));
    REFUSED(steadq_move(q, l, q));
    REFUSED(steadq_lease_open_reader(q, l, &reader));
}

int main(void) {
    char text[64];
    size_t count;
    every_call_refuses(NULL, NULL);
    CHECK(!steadq_open(NULL) && !steadq_init(NULL, 1));
    CHECK(!steadq_open("absent") && strstr(last_error(), "does not exist"));
    CHECK(!steadq_lease_attempt(NULL) && !steadq_lease_generation(NULL) && !steadq_reader_payload_len(NULL));
    REFUSED(steadq_lease_boot_id(NULL, text, sizeof text));
    REFUSED(steadq_reader_read(NULL, (uint8_t *)text, 1, 0, &count));
    REFUSED(steadq_batch_commit(NULL));
    steadq_lease_job_id(NULL, NULL), steadq_close(NULL);
    steadq_lease_free(NULL), steadq_reader_free(NULL), steadq_batch_free(NULL);

    SteadqQueue *q = make_queue("q", 0);
    SteadqLease *lease;
    SteadqJobOptions unsized = {0};
    REFUSED(steadq_enqueue(q, NULL, 1, NULL, 1, NULL));
    REFUSED(steadq_enqueue_with(q, NULL, 0, &unsized, NULL));
    SteadqJobOptions empty_key = {.size = sizeof empty_key, .key = ""};
    FAILS(steadq_enqueue_with(q, NULL, 0, &empty_key, NULL), STEADQ_NOT_COMMITTED, "cannot be empty");
    FAILS(steadq_enqueue_fd(q, -1, NULL, NULL), STEADQ_IO_FAILURE, "bad file descriptor");
    REFUSED(steadq_resolve(q, NULL, 0, 0));
    REFUSED(steadq_counts(q, NULL));

    /* A payload that ends in memory which cannot be read makes the library panic, early or late. */
    size_t size = 4 << 20;
    uint8_t *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory + size / 2, size / 2, PROT_NONE) == 0);
    FAILS(steadq_enqueue(q, memory + size / 2, 10, NULL, 1, NULL), STEADQ_INDETERMINATE, "internal error");
    for (int i = 0; i < 20; i++)
        FAILS(steadq_enqueue(q, memory, size, NULL, 1, NULL), STEADQ_INDETERMINATE, "internal error");

    OK(steadq_enqueue(q, BYTES("a"), NULL, 3, NULL));
    REFUSED(steadq_lease(q, MINUTE, NULL));
    REFUSED(steadq_lease(q, 0, &lease));
    REFUSED(steadq_lease(q, UINT64_MAX, &lease));
    lease = expect(q, "a");
    CHECK(steadq_lease_attempt(lease) == 1);
    REFUSED(steadq_bury(q, lease, 65536));
    REFUSED(steadq_lease_source_path(lease, NULL, 999));
    REFUSED(steadq_lease_source_path(lease, text, 0));
    REFUSED(steadq_ack((SteadqQueue *)lease, (SteadqLease *)q));

    if (fork() == 0) {
        FAILS(steadq_ack(q, lease), STEADQ_UNSUPPORTED, "fork");
        CHECK(!steadq_open("q") && !steadq_lease_attempt(lease));
        steadq_close(q);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);

    SteadqPayloadReader *reader;
    pthread_t waiter;
    OK(steadq_lease_open_reader(q, lease, &reader));
    CHECK(pthread_create(&waiter, NULL, wait_for_ever, q) == 0);
    steadq_close(q);
    pthread_join(waiter, NULL);
    every_call_refuses(q, lease);
    FAILS(steadq_reader_read(reader, (uint8_t *)text, 1, 0, &count), STEADQ_NOT_COMMITTED, "closed");
    for (int twice = 0; twice < 2; twice++) steadq_close(q), steadq_lease_free(lease), steadq_reader_free(reader);
    return 0;
}
