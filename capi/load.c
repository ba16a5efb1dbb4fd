/*
 * Keeps the start of the Go runtime from changing its host. The runtime's own constructor has no priority and is
 * linked first, so it runs between the two here. It starts a thread, which initializes the Go packages.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "bridge.h"

/* A start takes a millisecond or two. The bound is for a loader whose lock the new thread needs. */
#define START_SECONDS 5

static sigset_t host_mask;
static struct rlimit host_files;
static sem_t started;

/* Every thread of the runtime inherits this mask, and so leaves the host's signals to the host's threads. */
__attribute__((constructor(101))) static void before_runtime(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host_mask);
    getrlimit(RLIMIT_NOFILE, &host_files);
    sem_init(&started, 0, 0);
}

/* Package syscall has raised the limit by now, which would hand select() descriptors that it cannot hold. */
void bridge_started(void) {
    setrlimit(RLIMIT_NOFILE, &host_files);
    sem_post(&started);
}

/* The host must not go on before its limit is back, or it could read the raised one, or lose one that it sets. */
__attribute__((constructor)) static void after_runtime(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += START_SECONDS;
    sem_timedwait(&started, &deadline);
    pthread_sigmask(SIG_SETMASK, &host_mask, NULL);
}
