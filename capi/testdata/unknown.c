/* Has the kernel fail this process's fsync of one directory, and resolves the ticket. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int descriptor_of(const char *path) {
    struct stat want, have;
    CHECK(stat(path, &want) == 0);
    for (int fd = 3;; fd++) {
        CHECK(fd < 1024);
        if (fstat(fd, &have) == 0 && have.st_ino == want.st_ino && have.st_dev == want.st_dev) return fd;
    }
}

static void fail_fsync_of(int fd) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fd, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

static void *ticket_of_this_thread(void *unused) {
    (void)unused;
    return (void *)steadq_last_ticket_json();
}

int main(void) {
    SteadqQueue *q = make_queue("q", 0);
    OK(steadq_enqueue(q, BYTES("first"), NULL, 1, NULL));
    int shard = descriptor_of("q/ready/0000");
    fail_fsync_of(shard);
    SteadqJobId id, leased;
    FAILS(steadq_enqueue(q, BYTES("second"), NULL, 1, &id), STEADQ_INDETERMINATE, "outcome unknown");
    /* The library has closed that descriptor. Taking its number ends the fault. */
    CHECK(fcntl(shard, F_GETFD) == -1 && dup2(0, shard) == shard);

    pthread_t other;
    void *others_ticket;
    CHECK(pthread_create(&other, NULL, ticket_of_this_thread, NULL) == 0);
    CHECK(pthread_join(other, &others_ticket) == 0 && !others_ticket);
    const char *ticket = steadq_last_ticket_json();
    bool happened;
    OK(steadq_resolve(q, BYTES(ticket), 0));
    CHECK(steadq_resolve_with(q, BYTES(ticket), 1, &happened) == STEADQ_OK && happened);

    FAILS(steadq_enqueue(q, BYTES("third"), NULL, 1, NULL), STEADQ_CORRUPTION, "reopen");
    CHECK(!steadq_last_ticket_json());
    OK(steadq_reopen(q));
    expect(q, "first");
    steadq_lease_job_id(expect(q, "second"), &leased);
    CHECK(!memcmp(&id, &leased, sizeof id));
    return 0;
}
