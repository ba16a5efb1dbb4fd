/* A leak of even the smallest allocation for each cycle shows in the C heap, and one of a Go value in the
 * resident size. */
#include "check.h"

#include <dirent.h>
#include <malloc.h>

typedef struct { long resident, heap, descriptors; } Use;

static Use use(void) {
    Use now = {.heap = (long)mallinfo2().uordblks};
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(fscanf(statm, "%*d %ld", &now.resident) == 1 && fclose(statm) == 0);
    now.resident *= sysconf(_SC_PAGESIZE);
    DIR *fds = opendir("/proc/self/fd");
    while (readdir(fds)) now.descriptors++;
    closedir(fds);
    return now;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int cycles = atoi(argv[1]);
    SteadqQueue *q = make_queue("q", STEADQ_VOLATILE);
    Use warm = {0};
    for (int i = 0; i < cycles; i++) {
        if (i == cycles / 5) warm = use();
        OK(steadq_enqueue(q, BYTES("job"), NULL, 1, NULL));
        SteadqLease *lease = expect(q, "job");
        CHECK(steadq_bury(q, lease, 5) == STEADQ_NOT_COMMITTED);
        OK(steadq_ack(q, lease));
        steadq_lease_free(lease);
    }
    Use end = use();
    printf("resident %ld to %ld, heap %ld to %ld, descriptors %ld to %ld\n",
           warm.resident, end.resident, warm.heap, end.heap, warm.descriptors, end.descriptors);
    fflush(stdout);
    /* The hour may turn, which opens a new directory of receipts. */
    CHECK(end.resident - warm.resident < 16 << 20 && end.heap - warm.heap < 64 << 10 &&
          end.descriptors - warm.descriptors <= 4);
    return 0;
}
