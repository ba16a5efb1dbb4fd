/* What the Go half of the library calls in the C half. None of it is exported. */
#pragma once
#include "steadq.h"

/* Each takes a string from malloc, or NULL, for the calling thread. */
void bridge_set_error(char *text);
void bridge_set_ticket(char *json);

/* Go calls this once, when its packages are initialized. */
void bridge_started(void);

typedef struct {
    SteadqJobId id;
    uint64_t generation, payload_length;
    unsigned attempt;
} LeaseFacts;
