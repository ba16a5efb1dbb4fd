/* The options for order, rates, expiry, and a key that lasts until the claim. */
#include "check.h"

static SteadqQueue *q;

static int try_put(const char *payload, SteadqJobOptions options, SteadqJobId *id) {
    options.size = sizeof options;
    return steadq_enqueue_with(q, BYTES(payload), &options, id);
}

static SteadqJobId put(const char *payload, SteadqJobOptions options) {
    SteadqJobId id;
    OK(try_put(payload, options, &id));
    return id;
}

static void expect_empty(void) {
    SteadqLease *lease;
    FAILS(steadq_lease(q, MINUTE, &lease), STEADQ_NOT_COMMITTED, "empty");
}

static void finish(SteadqLease *lease) {
    OK(steadq_ack(q, lease));
    steadq_lease_free(lease);
}

int main(void) {
    q = make_queue("q", 0);

    put("first", (SteadqJobOptions){.order_key = "account"});
    put("second", (SteadqJobOptions){.order_key = "account", .priority = -1});
    SteadqLease *lease = expect(q, "first");
    expect_empty();
    finish(lease);
    finish(expect(q, "second"));

    SteadqJobOptions until_leased = {.key = "index", .key_until = "leased"};
    put("running", until_leased);
    put("dropped", until_leased);
    lease = expect(q, "running");
    put("kept", until_leased);
    finish(lease);
    finish(expect(q, "kept"));
    expect_empty();

    SteadqJobId id = put("stale", (SteadqJobOptions){.expire_ns = 1});
    expect_empty();
    SteadqPayloadReader *reader;
    int state;
    FAILS(steadq_result(q, &id, 0, &state, &reader), STEADQ_NOT_COMMITTED, "dead");

    SteadqJobOptions hourly = {.rate_key = "host", .rate_count = 1, .rate_per_ns = 60 * MINUTE};
    put("now", hourly);
    put("in an hour", hourly);
    finish(expect(q, "now"));
    expect_empty();

    FAILS(try_put("", (SteadqJobOptions){.rate_key = "host"}, &id), STEADQ_NOT_COMMITTED, "needs a rate");
    FAILS(try_put("", (SteadqJobOptions){.order_key = ""}, &id), STEADQ_NOT_COMMITTED, "empty");
    FAILS(try_put("", (SteadqJobOptions){.key = "k", .key_until = "acked"}, &id), STEADQ_NOT_COMMITTED, "leased");
    FAILS(try_put("", (SteadqJobOptions){.expire_ns = -1}, &id), STEADQ_NOT_COMMITTED, "negative");
    steadq_close(q);
    return 0;
}
