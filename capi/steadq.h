/*
 * SteadQ: a crash-safe job queue in a directory. C99 and C++.
 *
 *     cc app.c $(pkg-config --cflags --libs steadq)
 *
 * Results. A function that returns int gives one of the codes below, and any of them can give 3 to 6
 * when the disk does. Each comment names the codes that mean something particular. For a change to
 * the queue, STEADQ_OK means that it survives a power cut, STEADQ_INDETERMINATE that it may have
 * happened, and every other code that it did not.
 *
 * Ownership. The library keeps no pointer of yours after a call returns. A handle is yours until you
 * free it. NULL, a freed handle, or one whose queue is closed gives STEADQ_NOT_COMMITTED. Out-parameters
 * are zeroed first.
 *
 * Threads. Every handle may be used from any thread, and from several at once. Threads that share a
 * queue handle share its fsyncs. After fork() without exec, every call in the child fails with
 * STEADQ_UNSUPPORTED.
 */
#ifndef STEADQ_H
#define STEADQ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STEADQ_OK 0
#define STEADQ_NOT_COMMITTED 1 /* also: queue empty, lease lost, not found, invalid value */
#define STEADQ_INDETERMINATE 2 /* do not repeat the call; see steadq_last_ticket_json */
#define STEADQ_CORRUPTION 3    /* also a handle that needs steadq_reopen */
#define STEADQ_RESOURCE_EXHAUSTED 4
#define STEADQ_PERMISSION_DENIED 5
#define STEADQ_IO_FAILURE 6
#define STEADQ_UNSUPPORTED 64

#define STEADQ_FOREVER UINT64_MAX

typedef struct SteadqQueue SteadqQueue;
typedef struct SteadqLease SteadqLease;
typedef struct SteadqPayloadReader SteadqPayloadReader;
typedef struct SteadqBatch SteadqBatch;

typedef struct SteadqJobId {
    uint8_t bytes[16];
} SteadqJobId;

/*
 * The structs that begin with `size` can grow. Zero one, set size to its sizeof, and set the fields
 * that you need; zero is always the default, and so is a NULL struct. A field that this library is too
 * old to know gives STEADQ_UNSUPPORTED if it is set.
 */

typedef struct SteadqOpenOptions {
    size_t size;
    uint64_t flags; /* STEADQ_ALLOW_UNSUPPORTED_FS */
} SteadqOpenOptions;

typedef struct SteadqInitOptions {
    size_t size;
    uint64_t flags;  /* any of the three below */
    uint64_t shards; /* a power of two up to 4096; default 64 */
} SteadqInitOptions;

#define STEADQ_ALLOW_UNSUPPORTED_FS 1 /* accept tmpfs, overlayfs and the like */
#define STEADQ_VOLATILE 2             /* no fsync: jobs need not outlive a reboot */
#define STEADQ_SHARED 4               /* open to the directory's Unix group */

typedef struct SteadqMetadata {
    const char *key;   /* [a-z0-9][a-z0-9._-]{0,63} */
    const char *value; /* UTF-8, up to 4096 bytes */
} SteadqMetadata;

typedef struct SteadqJobOptions {
    size_t size;
    const char *content_type; /* default "application/octet-stream" */
    uint32_t max_attempts;    /* default: the queue's, or 3 */
    int32_t priority;         /* -32768 to 32767; lower runs first */
    int64_t delay_ns;         /* default: the queue's; negative for none */
    uint64_t not_before_ns;   /* Unix time; instead of delay_ns */
    int64_t timeout_ns;       /* for each attempt under `steadq work` */
    const SteadqMetadata *metadata;
    size_t metadata_count; /* up to 256 */
    const char *producer_id;
    /* Keys and group names are any text of 1 to 255 bytes, or NULL for none. */
    const char *key;       /* while a job has this key, a put succeeds with that job's id */
    int64_t key_ttl_ns;    /* how long the key outlives the ack: default 5 min; negative for not at all */
    uint32_t unique;       /* nonzero: the payload is the key */
    uint32_t limit;        /* default 1 */
    const char *limit_key; /* at most `limit` jobs with this key are leased at once */
    const char *group;     /* the job is a member of this group */
    const char *after;     /* the job waits until every member of this group is acked or removed */
    uint64_t result;       /* nonzero: `steadq work` keeps the stdout of the attempt that succeeds */
    /* The first use of any of these shuts release 1 out of the queue. */
    const char *key_until; /* "leased": the key is free as soon as the job is claimed */
    const char *order_key; /* jobs with this key run one at a time, in the order of their puts */
    const char *rate_key;  /* at most `rate_count` jobs with this key are claimed in any `rate_per_ns` */
    int64_t rate_count;
    int64_t rate_per_ns;
    int64_t expire_ns; /* the job is dead if it has not started so long after its put */

    uint64_t block; /* nonzero: at the queue's cap, wait for room, or until steadq_close */
} SteadqJobOptions;

typedef struct SteadqCounts {
    size_t size;
    uint64_t ready, leased, delayed, dead, receipts, quarantine;
} SteadqCounts;

/* ---- Errors ---- */

/* Returns 1. */
unsigned steadq_abi_version(void);

/* Why this thread's last call failed, or NULL. Valid until the thread's next call. */
const char *steadq_last_error(void);

/* The ticket of this thread's last STEADQ_INDETERMINATE, or NULL. Valid until the thread's next change
 * to a queue, so it can be passed straight to steadq_resolve. */
const char *steadq_last_ticket_json(void);

/* Does nothing: the library owns the strings that it returns. */
void steadq_free_string(const char *text);

/* ---- Queues ---- */

/* Create a queue, or open one. They return NULL on failure; the _with forms give the code too:
 * NOT_COMMITTED if init finds a queue there, CORRUPTION if open finds none, IO_FAILURE if the path does
 * not exist, UNSUPPORTED for the filesystem. Free the handle with steadq_close. */
SteadqQueue *steadq_init(const char *path, unsigned shards);
SteadqQueue *steadq_open(const char *path);
int steadq_init_with(const char *path, const SteadqInitOptions *options, SteadqQueue **queue);
int steadq_open_with(const char *path, const SteadqOpenOptions *options, SteadqQueue **queue);

/* Ends the calls that wait on the queue, and frees it. Its leases, readers and batches must still be
 * freed, and leases stay in force until they expire. */
void steadq_close(SteadqQueue *queue);

/* After STEADQ_INDETERMINATE a handle refuses changes with CORRUPTION. This lifts that, and keeps its leases. */
int steadq_reopen(SteadqQueue *queue);

/* Finds out how an indeterminate call ended, and with stabilize makes that durable. OK: one end of the
 * change was seen. NOT_COMMITTED: neither was, or the ticket is invalid. INDETERMINATE: there is no proof.
 * CORRUPTION: both were, or a different file. steadq_resolve_with also sets *happened if it saw
 * the change. */
int steadq_resolve(SteadqQueue *queue, const uint8_t *ticket_json, size_t length, int stabilize);
int steadq_resolve_with(SteadqQueue *queue, const uint8_t *ticket_json, size_t length, int stabilize, bool *happened);

/* One bounded pass of housekeeping. Leasing does this too, so it is optional. */
int steadq_recover(SteadqQueue *queue);

/* Counts the jobs in each state. Set counts->size first. */
int steadq_counts(SteadqQueue *queue, SteadqCounts *counts);

/* ---- Putting jobs ---- */

/* These add one job. id may be NULL, and is also set on INDETERMINATE. A NULL payload of length 0 is
 * valid. NOT_COMMITTED: an invalid value, or the queue is draining. RESOURCE_EXHAUSTED: the disk is full. */
int steadq_enqueue(SteadqQueue *queue, const uint8_t *payload, size_t length, const char *content_type,
                   unsigned max_attempts, SteadqJobId *id);
int steadq_enqueue_with(SteadqQueue *queue, const uint8_t *payload, size_t length, const SteadqJobOptions *options,
                        SteadqJobId *id);
/* Reads a blocking descriptor to its end, in constant memory, and leaves it open. */
int steadq_enqueue_fd(SteadqQueue *queue, int fd, const SteadqJobOptions *options, SteadqJobId *id);

/* A batch adds up to 100,000 jobs under shared fsyncs. If atomic, all of them exist after any crash, or
 * none does. Free it with steadq_batch_free, which drops the jobs that have not appeared. */
int steadq_batch_new(SteadqQueue *queue, bool atomic, SteadqBatch **batch);
/* Copies the payload. OK means only that the job is pending. */
int steadq_batch_enqueue(SteadqBatch *batch, const uint8_t *payload, size_t length, const SteadqJobOptions *options);
/* OK: all are committed. INDETERMINATE: they did not all end alike, so ask for each result. Any other
 * code: none is committed. The batch is then empty, and can be used again. */
int steadq_batch_commit(SteadqBatch *batch);
/* Gives the code, error and ticket of the last commit's job number index, from 0. duplicate says that a
 * job had its key already. Both out-parameters may be NULL. */
int steadq_batch_result(SteadqBatch *batch, size_t index, SteadqJobId *id, bool *duplicate);
void steadq_batch_free(SteadqBatch *batch);

/* ---- Taking jobs ---- */

/* These take the next job for 1 s to 7 days. With none, they give NOT_COMMITTED and the error
 * "queue empty": at once, or after timeout_ns, which may be STEADQ_FOREVER. Free the lease with
 * steadq_lease_free. */
int steadq_lease(SteadqQueue *queue, uint64_t duration_ns, SteadqLease **lease);
int steadq_lease_wait(SteadqQueue *queue, uint64_t duration_ns, uint64_t timeout_ns, SteadqLease **lease);

/* Takes a job at most once: it is acked before you can read it. Empty is as for steadq_lease. id may be
 * NULL. Free the reader with steadq_reader_free. */
int steadq_pop(SteadqQueue *queue, SteadqJobId *id, SteadqPayloadReader **reader);

/* These give NOT_COMMITTED and the error "lease lost" if the lease was reaped or is already settled.
 * None of them frees the lease. */

/* Makes the lease end duration_ns from now. */
int steadq_renew(SteadqQueue *queue, SteadqLease *lease, uint64_t duration_ns);
/* Reads the job again. CORRUPTION: it is damaged, and has been quarantined. */
int steadq_lease_verify(SteadqQueue *queue, SteadqLease *lease);
/* Verifies the job and marks it done. It may be repeated. */
int steadq_ack(SteadqQueue *queue, SteadqLease *lease);
/* End the attempt. The job is ready again, now or later, or dead if it has no attempt left. */
int steadq_retry(SteadqQueue *queue, SteadqLease *lease);
int steadq_retry_after(SteadqQueue *queue, SteadqLease *lease, uint64_t delay_ns);
/* Hands the job back without using up an attempt. */
int steadq_release(SteadqQueue *queue, SteadqLease *lease);
/* Makes the job dead. The reason is 0 to 4, or 256 to 65535 for your own. */
int steadq_bury(SteadqQueue *queue, SteadqLease *lease, unsigned reason);
/* Sends the job to another queue on the same filesystem, with fresh attempts. */
int steadq_move(SteadqQueue *queue, SteadqLease *lease, SteadqQueue *to);

/* Frees the handle. A lease that is not settled stays in force until it expires. */
void steadq_lease_free(SteadqLease *lease);

/* ---- Reading a leased job ---- */

/* These give zero for an invalid lease, and set the error. */
void steadq_lease_job_id(const SteadqLease *lease, SteadqJobId *id);
uint64_t steadq_lease_generation(const SteadqLease *lease);
uint64_t steadq_lease_payload_length(const SteadqLease *lease);
unsigned steadq_lease_attempt(const SteadqLease *lease);

/* These copy text and a NUL. NOT_COMMITTED: the buffer is too small, and the error gives the size needed. */
int steadq_lease_boot_id(const SteadqLease *lease, char *buffer, size_t capacity);
int steadq_lease_content_type(const SteadqLease *lease, char *buffer, size_t capacity);
int steadq_lease_source_path(const SteadqLease *lease, char *buffer, size_t capacity);
/* A value as text: numbers in decimal, bytes in hex. 8193 bytes hold any. NOT_COMMITTED also for no such key. */
int steadq_lease_metadata(const SteadqLease *lease, const char *key, char *buffer, size_t capacity);
/* The keys in sorted order, from 0. NOT_COMMITTED also past the last. */
int steadq_lease_metadata_key(const SteadqLease *lease, size_t index, char *buffer, size_t capacity);

/* Verifies the payload and opens it. The reader works, whatever becomes of the lease, until it is freed
 * or its queue is closed. Codes are as for steadq_lease_verify. */
int steadq_lease_open_reader(SteadqQueue *queue, const SteadqLease *lease, SteadqPayloadReader **reader);
/* Reads up to capacity bytes at offset. *count is 0 at the end. */
int steadq_reader_read(const SteadqPayloadReader *reader, uint8_t *buffer, size_t capacity, uint64_t offset,
                       size_t *count);
/* 0 for NULL. */
uint64_t steadq_reader_payload_len(const SteadqPayloadReader *reader);
void steadq_reader_free(SteadqPayloadReader *reader);

/* ---- Results ---- */

/* These are steadq_ack with a result, which is durable before the ack and lasts as long as the receipt. A
 * repeated ack never changes it. NOT_COMMITTED also for one over the queue's max-result. The _fd form reads a
 * blocking descriptor to its end, in constant memory, and leaves it open. */
int steadq_ack_with_result(SteadqQueue *queue, SteadqLease *lease, const uint8_t *result, size_t length);
int steadq_ack_with_result_fd(SteadqQueue *queue, SteadqLease *lease, int fd);

#define STEADQ_JOB_UNKNOWN 0 /* there is no such job, or the call failed */
#define STEADQ_JOB_UNFINISHED 1
#define STEADQ_JOB_ACKED 2
#define STEADQ_JOB_FAILED 3 /* dead or quarantined */

/* Verifies a job's result and opens it, waiting up to timeout_ns for the job to finish: 0 only looks, and
 * STEADQ_FOREVER has no limit. NOT_COMMITTED: there is none, and *state, unless state is NULL, says why.
 * CORRUPTION: it does not match its digest. Free the reader with steadq_reader_free. */
int steadq_result(SteadqQueue *queue, const SteadqJobId *id, uint64_t timeout_ns, int *state,
                  SteadqPayloadReader **reader);

#ifdef __cplusplus
}
#endif

#endif
