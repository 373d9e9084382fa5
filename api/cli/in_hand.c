#include "api/cli/in_hand.h"

#include <stdio.h>

enum {
    MAX_ROWS = 20
};

void pd_in_hand_add(pd_in_hand *list, const char *task, const char *agent, unsigned epoch,
                    int64_t seconds, const char *phase)
{
    pd_table *table = &list->table;
    if (list->count == 0) {
        pd_table_row(table, "task");
        pd_table_cell(table, "agent");
        pd_table_cell(table, "epoch");
        pd_table_cell(table, "for");
        pd_table_cell(table, "phase");
    }
    if (++list->count <= MAX_ROWS) {
        pd_table_row(table, task);
        pd_table_cell(table, "%s", agent != NULL ? agent : "-");
        pd_table_cell(table, agent != NULL ? "%u" : "-", epoch);
        pd_table_time(table, seconds);
        pd_table_cell(table, "%s", phase);
    }
}

void pd_in_hand_print(const pd_in_hand *list)
{
    pd_table_print(&list->table, "  ", true);
    if (list->count > MAX_ROWS) {
        printf("  and %zu more\n", list->count - MAX_ROWS);
    }
}

void pd_in_hand_cleanup(pd_in_hand *list)
{
    pd_table_cleanup(&list->table);
}
