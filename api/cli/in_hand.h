/* The table of the trials that a run has in hand, whether it is local or a server's. */
#ifndef PD_CLI_IN_HAND_H
#define PD_CLI_IN_HAND_H

#include "api/cli/table.h"

/* Start from {0}. */
typedef struct pd_in_hand {
    pd_table table;
    size_t count; /* also of those that got no row */
} pd_in_hand;

/* `agent` is NULL for a task that is being prepared. */
void pd_in_hand_add(pd_in_hand *list, const char *task, const char *agent, unsigned epoch,
                    int64_t seconds, const char *phase);
void pd_in_hand_print(const pd_in_hand *list);
void pd_in_hand_cleanup(pd_in_hand *list);

#endif
