/* Takes one job, and puts it back with " C" added. */
#include "check.h"

int main(void) {
    char text[70];
    SteadqQueue *q = steadq_open("q");
    OK(steadq_ack(q, next(q, text)));
    strcat(text, " C");
    OK(steadq_enqueue(q, BYTES(text), NULL, 1, NULL));
    steadq_close(q);
    return 0;
}
