#include "runner/store/spending.h"

#include "runner/store/store_parts.h"

#define SPENDING                                                                                   \
    "SELECT id, name, s.epoch, superseded, ended NOT NULL, calls, estimated, input, output, "      \
    "cached, usd, held_calls, held_input, held_output, held_usd FROM spending AS s "               \
    "CROSS JOIN tasks ON tasks.number = s.task CROSS JOIN agents ON agents.number = s.agent "      \
    "LEFT JOIN trials USING (task, agent, epoch) "                                                 \
    "WHERE (?2 IS NULL OR name = ?2) AND (?3 = 0 OR s.epoch = ?3) "
#define OF_TASK "AND s.task = " PD_TASK_NUMBER " "
#define IN_ORDER "ORDER BY s.task, s.agent, s.epoch, s.number"

enum {
    TASK,
    AGENT,
    EPOCH,
    SUPERSEDED,
    ENDED,
    CALLS,
    ESTIMATED,
    INPUT,
    OUTPUT,
    CACHED,
    USD,
    HELD_CALLS,
    HELD_INPUT,
    HELD_OUTPUT,
    HELD_USD,
};

typedef struct spending_visit {
    pd_spending_visitor *visit;
    void *context;
} spending_visit;

static uint64_t count_in(pd_sql_row *row, int column)
{
    int64_t count = pd_sql_integer(row, column);
    return count > 0 ? (uint64_t)count : 0;
}

static pd_status visit_row(void *context, pd_sql_row *row, pd_error *err)
{
    const spending_visit *v = context;
    bool superseded = pd_sql_integer(row, SUPERSEDED) != 0;
    pd_spending_row spending = {
        .trial = {pd_sql_text(row, TASK), pd_sql_text(row, AGENT), (unsigned)count_in(row, EPOCH)},
        .spent = {.has_model = true,
                  .lacks_prices = pd_sql_is_null(row, USD),
                  .calls = count_in(row, CALLS),
                  .estimated_calls = count_in(row, ESTIMATED),
                  .input_tokens = count_in(row, INPUT),
                  .output_tokens = count_in(row, OUTPUT),
                  .cached_tokens = count_in(row, CACHED),
                  .usd = pd_sql_real(row, USD)},
        .held = {.calls = count_in(row, HELD_CALLS),
                 .estimated_calls = count_in(row, HELD_CALLS),
                 .input_tokens = count_in(row, HELD_INPUT),
                 .output_tokens = count_in(row, HELD_OUTPUT),
                 .usd = pd_sql_real(row, HELD_USD)},
        .superseded = superseded,
        .has_result = !superseded && pd_sql_integer(row, ENDED) != 0,
    };
    if (spending.trial.task == NULL || spending.trial.agent == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "the run's store has a damaged bill");
    }
    return v->visit(v->context, &spending, err);
}

pd_status pd_store_each_spending(pd_store *store, const pd_trial_query *query,
                                 pd_spending_visitor *visit, void *context, pd_error *err)
{
    const char *statement = SPENDING IN_ORDER;
    if (query->task != NULL && query->agent != NULL && query->epoch > 0) {
        statement = SPENDING OF_TASK "AND s.agent = " PD_AGENT_NUMBER " AND s.epoch = ?3 " IN_ORDER;
    } else if (query->task != NULL) {
        statement = SPENDING OF_TASK IN_ORDER;
    }
    return pd_sql_each(store, statement, PD_SQL_VALUES(PD_SQL_TRIAL(*query)), visit_row,
                       &(spending_visit){visit, context}, err);
}

pd_status pd_store_add_spending(pd_store *store, const pd_spending_row *row, int64_t *number,
                                pd_error *err)
{
    PD_TRY(pd_sql_get_integer(
        store,
        "INSERT INTO spending (task, agent, epoch, superseded, usd) "
        "VALUES (" PD_TASK_NUMBER ", " PD_AGENT_NUMBER ", ?3, ?4, 0) "
        "RETURNING number",
        PD_SQL_VALUES(PD_SQL_TRIAL(row->trial), PD_SQL_INTEGER(row->superseded)), number, err));
    return pd_store_put_spending(store, *number, &row->spent, &row->held, err);
}

static pd_sql_value count_of(uint64_t count)
{
    return PD_SQL_INTEGER((int64_t)count);
}

pd_status pd_store_put_spending(pd_store *store, int64_t number, const pd_bill *spent,
                                const pd_bill *held, pd_error *err)
{
    return pd_sql_run(
        store,
        "UPDATE spending SET calls = ?2, estimated = ?3, input = ?4, output = ?5, cached = ?6, "
        "usd = ?7, held_calls = ?8, held_input = ?9, held_output = ?10, held_usd = ?11 "
        "WHERE number = ?1",
        PD_SQL_VALUES(PD_SQL_INTEGER(number), count_of(spent->calls),
                      count_of(spent->estimated_calls), count_of(spent->input_tokens),
                      count_of(spent->output_tokens), count_of(spent->cached_tokens),
                      spent->lacks_prices ? PD_SQL_TEXT(NULL) : PD_SQL_REAL(spent->usd),
                      count_of(held->calls), count_of(held->input_tokens),
                      count_of(held->output_tokens), PD_SQL_REAL(held->usd)),
        err);
}

pd_status pd_store_supersede_spending(pd_store *store, pd_trial_key key, pd_error *err)
{
    return pd_sql_run(store, "UPDATE spending SET superseded = 1 " PD_WHERE_TRIAL,
                      PD_SQL_VALUES(PD_SQL_TRIAL(key)), err);
}

pd_status pd_store_forfeit_holds(pd_store *store, pd_error *err)
{
    return pd_sql_run(store,
                      "UPDATE spending SET calls = calls + held_calls, "
                      "estimated = estimated + held_calls, input = input + held_input, "
                      "output = output + held_output, usd = usd + held_usd, held_calls = 0, "
                      "held_input = 0, held_output = 0, held_usd = 0 WHERE held_calls > 0",
                      NULL, err);
}
