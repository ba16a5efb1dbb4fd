/* A host with signals and a file limit of its own. The test starts it with a limit of 256. */
#include "check.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

static const int awaited[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGALRM, SIGPIPE};
static int wakeup[2];

static void note_child(int number) { CHECK(write(wakeup[1], &number, 1) == 1); }

static rlim_t file_limit(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    return limit.rlim_cur;
}

int main(void) {
    sigset_t mask;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
    CHECK(file_limit() == 256);

    /* Work first, so that the runtime has started more threads. */
    SteadqQueue *queue = make_queue("q", 0);
    SteadqBatch *batch;
    OK(steadq_batch_new(queue, false, &batch));
    for (int i = 0; i < 300; i++) OK(steadq_batch_enqueue(batch, BYTES("job"), NULL));
    OK(steadq_batch_commit(batch));
    CHECK(file_limit() == 256);

    /* A thread that did not block one of these would take it, and the process would die. */
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++) sigaddset(&mask, awaited[i]);
    CHECK(sigprocmask(SIG_BLOCK, &mask, NULL) == 0);
    int signals = signalfd(-1, &mask, 0), number;
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++) {
        struct signalfd_siginfo info;
        CHECK(kill(getpid(), awaited[i]) == 0);
        OK(steadq_ack(queue, expect(queue, "job")));
        CHECK(read(signals, &info, sizeof info) == sizeof info && (int)info.ssi_signo == awaited[i]);
        CHECK(kill(getpid(), awaited[i]) == 0);
        CHECK(sigwait(&mask, &number) == 0 && number == awaited[i]);
    }

    /* The way round for SIGCHLD, which the runtime unblocks: a handler that writes to a pipe. */
    struct sigaction action = {.sa_handler = note_child, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigaddset(&mask, SIGCHLD); /* so that it is one of the runtime's threads that runs the handler */
    CHECK(pipe(wakeup) == 0 && sigaction(SIGCHLD, &action, NULL) == 0 && sigprocmask(SIG_BLOCK, &mask, NULL) == 0);
    for (int i = 0; i < 10; i++) {
        char byte;
        pid_t child = fork();
        if (child == 0) _exit(0);
        CHECK(read(wakeup[0], &byte, 1) == 1 && waitpid(child, NULL, WNOHANG) == child);
    }
    steadq_close(queue);
    return 0;
}
