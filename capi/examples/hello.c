/* cc hello.c $(pkg-config --cflags --libs steadq) -o hello && ./hello QUEUE */
#include <stdio.h>

#include <steadq.h>

static void check(int code) {
    if (code != STEADQ_OK) {
        fprintf(stderr, "steadq: %s\n", steadq_last_error());
        exit(code);
    }
}

int main(int argc, char **argv) {
    SteadqQueue *queue;
    check(steadq_open_with(argc > 1 ? argv[1] : "jobs", NULL, &queue));

    SteadqJobOptions options = {.size = sizeof options, .priority = -1};
    check(steadq_enqueue_with(queue, (const uint8_t *)"hello from C", 12, &options, NULL));

    SteadqLease *lease;
    SteadqPayloadReader *reader;
    uint8_t payload[64];
    size_t length;
    check(steadq_lease_wait(queue, UINT64_C(30000000000), STEADQ_FOREVER, &lease));
    check(steadq_lease_open_reader(queue, lease, &reader));
    check(steadq_reader_read(reader, payload, sizeof payload, 0, &length));
    printf("%.*s\n", (int)length, payload);
    check(steadq_ack(queue, lease));

    steadq_reader_free(reader);
    steadq_lease_free(lease);
    steadq_close(queue);
    return 0;
}
