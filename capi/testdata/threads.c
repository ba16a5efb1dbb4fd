#include "check.h"

#include <pthread.h>

enum { THREADS = 16, EACH = 25 };

static SteadqQueue *q;
static pthread_barrier_t together;
static int seen[THREADS * EACH];

static void *run(void *argument) {
    int me = (int)(intptr_t)argument;
    char text[64];
    for (int i = 0; i < EACH; i++) {
        snprintf(text, sizeof text, "%d", me * EACH + i);
        OK(steadq_enqueue(q, BYTES(text), NULL, 1, NULL));
        SteadqLease *lease = next(q, text);
        __atomic_fetch_add(&seen[atoi(text)], 1, __ATOMIC_RELAXED);
        OK(steadq_ack(q, lease));
        steadq_lease_free(lease);
    }
    /* Every other thread fails, each in its own way, before any of them looks. */
    snprintf(text, sizeof text, "absent-%d-", me);
    if (me % 2) steadq_open(text);
    pthread_barrier_wait(&together);
    CHECK(me % 2 ? strstr(last_error(), text) != NULL : steadq_last_error() == NULL);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    q = make_queue("q", 0);
    pthread_barrier_init(&together, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS * EACH; i++) CHECK(seen[i] == 1);
    return 0;
}
