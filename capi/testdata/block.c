/* The test has made the queue q, with a cap of one job. */
#include "check.h"

#include <pthread.h>

static SteadqQueue *queue;

static void *put_when_there_is_room(void *code) {
    SteadqJobOptions options = {.size = sizeof options, .block = 1};
    *(int *)code = steadq_enqueue_with(queue, BYTES("second"), &options, NULL);
    return NULL;
}

int main(void) {
    pthread_t producer;
    int code;
    CHECK((queue = steadq_open("q")));
    OK(steadq_enqueue_with(queue, BYTES("first"), NULL, NULL));
    CHECK(steadq_enqueue_with(queue, BYTES("refused"), NULL, NULL) == STEADQ_RESOURCE_EXHAUSTED);

    /* The pauses let the put meet the full queue. One that comes later passes too. */
    CHECK(pthread_create(&producer, NULL, put_when_there_is_room, &code) == 0);
    usleep(100000);
    OK(steadq_ack(queue, expect(queue, "first")));
    CHECK(pthread_join(producer, NULL) == 0 && code == STEADQ_OK);

    CHECK(pthread_create(&producer, NULL, put_when_there_is_room, &code) == 0);
    usleep(100000);
    steadq_close(queue);
    CHECK(pthread_join(producer, NULL) == 0 && code == STEADQ_NOT_COMMITTED);
    return 0;
}
