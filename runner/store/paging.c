#include "runner/store/paging.h"

#include <inttypes.h>
#include <string.h>

#include "runner/store/store_parts.h"
#include "runner/store/store_write.h"

#define PAGE_MAX_BYTES (4 * PD_MIB)

#define FROM_TRIALS                                                                                \
    ", id, name, epoch, attempts, result FROM trials "                                             \
    "CROSS JOIN tasks ON tasks.number = task CROSS JOIN agents ON agents.number = agent "

typedef struct page {
    json_t *rows;
    size_t bytes;
} page;

static pd_status add_row(void *context, pd_sql_row *row, pd_error *err)
{
    page *p = context;
    if (p->bytes > PAGE_MAX_BYTES) {
        return PD_OK;
    }
    const char *text = pd_sql_text(row, 5);
    json_t *result = NULL;
    PD_TRY(pd_store_parse(text, &result, err));
    p->bytes += text != NULL ? strlen(text) : 0;
    json_array_append_new(p->rows, json_pack("{s:I, s:o, s:o, s:I, s:I, s:o?}", "number",
                                             (json_int_t)pd_sql_integer(row, 0), "task",
                                             pd_json_text(pd_sql_text(row, 1)), "agent",
                                             pd_json_text(pd_sql_text(row, 2)), "epoch",
                                             (json_int_t)pd_sql_integer(row, 3), "attempts",
                                             (json_int_t)pd_sql_integer(row, 4), "result", result));
    return PD_OK;
}

pd_status pd_store_page(pd_store *store, pd_trial_order order, int64_t after, size_t limit,
                        json_t **out, pd_error *err)
{
    const char *statement = order == PD_ORDER_ENDED ? "SELECT ended" FROM_TRIALS
                                                      "WHERE ended > ?1 ORDER BY 1 LIMIT ?2"
                                                    : "SELECT trials.rowid" FROM_TRIALS
                                                      "WHERE trials.rowid > ?1 ORDER BY 1 LIMIT ?2";
    PD_AUTO(json_t) *rows = json_array();
    PD_TRY(pd_sql_each(store, statement,
                       PD_SQL_VALUES(PD_SQL_INTEGER(after), PD_SQL_INTEGER((int64_t)limit)),
                       add_row, &(page){rows}, err));
    *out = PD_TAKE(rows);
    return PD_OK;
}

pd_status pd_store_last_end(pd_store *store, int64_t *out, pd_error *err)
{
    return pd_sql_get_integer(store, "SELECT max(ended) FROM trials WHERE ended IS NOT NULL", NULL,
                              out, err);
}

pd_status pd_store_number_ends_from(pd_store *store, int64_t number, pd_error *err)
{
    PD_AUTO(char) *text = pd_format("%" PRId64, number);
    return pd_store_put_note(store, PD_NOTE_ENDS_FROM, text, err);
}
