/*
 * The public functions. They exist in C because the check for a fork has to come before Go is entered,
 * and because Go has no thread-local storage. A handle is a number that Go looks up, never an address.
 */
#include <pthread.h>
#include <string.h>

#include "_cgo_export.h"

static bool forked;
static pthread_key_t error_key, ticket_key;

static void note_fork(void) { forked = true; }

__attribute__((constructor)) static void load(void) {
    pthread_key_create(&error_key, free);
    pthread_key_create(&ticket_key, free);
    pthread_atfork(NULL, NULL, note_fork);
}

static void replace(pthread_key_t key, char *text) {
    free(pthread_getspecific(key));
    pthread_setspecific(key, text);
}

void bridge_set_error(char *text) { replace(error_key, text); }
void bridge_set_ticket(char *json) { replace(ticket_key, json); }

#define GO(call) (forked ? STEADQ_UNSUPPORTED : (call))
#define H(handle) ((uintptr_t)(handle))
#define ZERO(out) ((out) ? (void)memset((out), 0, sizeof *(out)) : (void)0)
#define OUT(out) (ZERO(out), (uintptr_t *)(out))

unsigned steadq_abi_version(void) { return 1; }

const char *steadq_last_error(void) {
    return forked ? "libsteadq cannot be used after fork() without exec; load it in the child only, or spawn the child"
                  : pthread_getspecific(error_key);
}

const char *steadq_last_ticket_json(void) { return forked ? NULL : pthread_getspecific(ticket_key); }

void steadq_free_string(const char *text) { (void)text; }

static void free_handle(const void *handle) {
    if (handle && !forked) goFree(H(handle));
}

void steadq_close(SteadqQueue *queue) { free_handle(queue); }
void steadq_lease_free(SteadqLease *lease) { free_handle(lease); }
void steadq_reader_free(SteadqPayloadReader *reader) { free_handle(reader); }
void steadq_batch_free(SteadqBatch *batch) { free_handle(batch); }

int steadq_init_with(const char *path, const SteadqInitOptions *options, SteadqQueue **queue) {
    uintptr_t *out = OUT(queue);
    return GO(goInit((char *)path, (void *)options, out));
}

int steadq_open_with(const char *path, const SteadqOpenOptions *options, SteadqQueue **queue) {
    uintptr_t *out = OUT(queue);
    return GO(goOpen((char *)path, (void *)options, out));
}

SteadqQueue *steadq_init(const char *path, unsigned shards) {
    SteadqInitOptions options = {.size = sizeof options, .shards = shards};
    SteadqQueue *queue;
    steadq_init_with(path, &options, &queue);
    return queue;
}

SteadqQueue *steadq_open(const char *path) {
    SteadqQueue *queue;
    steadq_open_with(path, NULL, &queue);
    return queue;
}

int steadq_reopen(SteadqQueue *queue) { return GO(goReopen(H(queue))); }
int steadq_recover(SteadqQueue *queue) { return GO(goRecover(H(queue))); }
int steadq_counts(SteadqQueue *queue, SteadqCounts *counts) { return GO(goCounts(H(queue), counts)); }

int steadq_resolve_with(SteadqQueue *queue, const uint8_t *ticket_json, size_t length, int stabilize, bool *happened) {
    ZERO(happened);
    return GO(goResolve(H(queue), (uint8_t *)ticket_json, length, stabilize, happened));
}

int steadq_resolve(SteadqQueue *queue, const uint8_t *ticket_json, size_t length, int stabilize) {
    return steadq_resolve_with(queue, ticket_json, length, stabilize, NULL);
}

int steadq_enqueue_with(SteadqQueue *queue, const uint8_t *payload, size_t length, const SteadqJobOptions *options,
                        SteadqJobId *id) {
    ZERO(id);
    return GO(goEnqueue(H(queue), (uint8_t *)payload, length, (void *)options, id));
}

int steadq_enqueue(SteadqQueue *queue, const uint8_t *payload, size_t length, const char *content_type,
                   unsigned max_attempts, SteadqJobId *id) {
    SteadqJobOptions options = {.size = sizeof options, .content_type = content_type, .max_attempts = max_attempts};
    return steadq_enqueue_with(queue, payload, length, &options, id);
}

int steadq_enqueue_fd(SteadqQueue *queue, int fd, const SteadqJobOptions *options, SteadqJobId *id) {
    ZERO(id);
    return GO(goEnqueueFD(H(queue), fd, (void *)options, id));
}

int steadq_batch_new(SteadqQueue *queue, bool atomic, SteadqBatch **batch) {
    uintptr_t *out = OUT(batch);
    return GO(goBatchNew(H(queue), atomic, out));
}

int steadq_batch_enqueue(SteadqBatch *batch, const uint8_t *payload, size_t length, const SteadqJobOptions *options) {
    return GO(goBatchEnqueue(H(batch), (uint8_t *)payload, length, (void *)options));
}

int steadq_batch_commit(SteadqBatch *batch) { return GO(goBatchCommit(H(batch))); }

int steadq_batch_result(SteadqBatch *batch, size_t index, SteadqJobId *id, bool *duplicate) {
    ZERO(id), ZERO(duplicate);
    return GO(goBatchResult(H(batch), index, id, duplicate));
}

int steadq_lease_wait(SteadqQueue *queue, uint64_t duration_ns, uint64_t timeout_ns, SteadqLease **lease) {
    uintptr_t *out = OUT(lease);
    return GO(goLease(H(queue), duration_ns, timeout_ns, out));
}

int steadq_lease(SteadqQueue *queue, uint64_t duration_ns, SteadqLease **lease) {
    return steadq_lease_wait(queue, duration_ns, 0, lease);
}

int steadq_pop(SteadqQueue *queue, SteadqJobId *id, SteadqPayloadReader **reader) {
    uintptr_t *out = OUT(reader);
    ZERO(id);
    return GO(goPop(H(queue), id, out));
}

int steadq_renew(SteadqQueue *queue, SteadqLease *lease, uint64_t duration_ns) {
    return GO(goRenew(H(queue), H(lease), duration_ns));
}

int steadq_retry_after(SteadqQueue *queue, SteadqLease *lease, uint64_t delay_ns) {
    return GO(goRetry(H(queue), H(lease), delay_ns));
}

int steadq_retry(SteadqQueue *queue, SteadqLease *lease) { return steadq_retry_after(queue, lease, 0); }
int steadq_lease_verify(SteadqQueue *queue, SteadqLease *lease) { return GO(goVerify(H(queue), H(lease))); }
int steadq_ack(SteadqQueue *queue, SteadqLease *lease) { return GO(goAck(H(queue), H(lease))); }
int steadq_release(SteadqQueue *queue, SteadqLease *lease) { return GO(goRelease(H(queue), H(lease))); }
int steadq_bury(SteadqQueue *queue, SteadqLease *lease, unsigned reason) {
    return GO(goBury(H(queue), H(lease), reason));
}
int steadq_move(SteadqQueue *queue, SteadqLease *lease, SteadqQueue *to) {
    return GO(goMove(H(queue), H(lease), H(to)));
}

static LeaseFacts facts(const SteadqLease *lease) {
    LeaseFacts facts = {0};
    (void)GO(goLeaseFacts(H(lease), &facts));
    return facts;
}

void steadq_lease_job_id(const SteadqLease *lease, SteadqJobId *id) {
    if (id) *id = facts(lease).id;
}

uint64_t steadq_lease_generation(const SteadqLease *lease) { return facts(lease).generation; }
uint64_t steadq_lease_payload_length(const SteadqLease *lease) { return facts(lease).payload_length; }
unsigned steadq_lease_attempt(const SteadqLease *lease) { return facts(lease).attempt; }

static void empty(char *buffer, size_t capacity) {
    if (buffer && capacity > 0) buffer[0] = '\0';
}

int steadq_lease_boot_id(const SteadqLease *lease, char *buffer, size_t capacity) {
    empty(buffer, capacity);
    return GO(goBootID(H(lease), buffer, capacity));
}

int steadq_lease_content_type(const SteadqLease *lease, char *buffer, size_t capacity) {
    empty(buffer, capacity);
    return GO(goContentType(H(lease), buffer, capacity));
}

int steadq_lease_source_path(const SteadqLease *lease, char *buffer, size_t capacity) {
    empty(buffer, capacity);
    return GO(goSourcePath(H(lease), buffer, capacity));
}

int steadq_lease_metadata(const SteadqLease *lease, const char *key, char *buffer, size_t capacity) {
    empty(buffer, capacity);
    return GO(goMetadata(H(lease), (char *)key, buffer, capacity));
}

int steadq_lease_metadata_key(const SteadqLease *lease, size_t index, char *buffer, size_t capacity) {
    empty(buffer, capacity);
    return GO(goMetadataKey(H(lease), index, buffer, capacity));
}

int steadq_lease_open_reader(SteadqQueue *queue, const SteadqLease *lease, SteadqPayloadReader **reader) {
    uintptr_t *out = OUT(reader);
    return GO(goOpenReader(H(queue), H(lease), out));
}

int steadq_reader_read(const SteadqPayloadReader *reader, uint8_t *buffer, size_t capacity, uint64_t offset,
                       size_t *count) {
    ZERO(count);
    return GO(goRead(H(reader), buffer, capacity, offset, count));
}

uint64_t steadq_reader_payload_len(const SteadqPayloadReader *reader) {
    return reader && !forked ? goReaderSize(H(reader)) : 0;
}

int steadq_ack_with_result(SteadqQueue *queue, SteadqLease *lease, const uint8_t *result, size_t length) {
    return GO(goAckWithResult(H(queue), H(lease), (uint8_t *)result, length));
}

int steadq_ack_with_result_fd(SteadqQueue *queue, SteadqLease *lease, int fd) {
    return GO(goAckWithResultFD(H(queue), H(lease), fd));
}

int steadq_result(SteadqQueue *queue, const SteadqJobId *id, uint64_t timeout_ns, int *state,
                  SteadqPayloadReader **reader) {
    uintptr_t *out = OUT(reader);
    ZERO(state);
    return GO(goResult(H(queue), (SteadqJobId *)id, timeout_ns, state, out));
}
