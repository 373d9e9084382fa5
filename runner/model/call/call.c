#include "runner/model/call/call.h"

#include <string.h>

#include "base/units.h"
#include "runner/model/call/probe.h"

enum {
    MOST_BILLED_FAILURES = 3,
    /* Some servers answer 500 to a request that they cannot handle. */
    ERRORS_BEFORE_A_PROBE = 5,
    /* A call that is ended while its server is silent was most likely just under way. Not so if
     * the model has never answered, or after this long. */
    TELLING_SILENCE_MS = 5 * 60 * 1000,
    TELLING_FIRST_SILENCE_MS = 1000,
    LOOK_FOR_AGENT_MS = 100,
};

typedef struct effort {
    pd_model_call *call;
    pd_model_request request;
    pd_try try;
    bool is_over;

    unsigned failures;
    unsigned billed_failures;
    unsigned errors;    /* HTTP 500, in a row */
    int cleared_status; /* of the last try, if a probe was answered after it; or 0 */
    bool lacks_endpoint;
    int64_t failing_since_ms;
    char *fault; /* of the model's, for which the agent is still without a reply; or NULL */
} effort;

static void effort_cleanup(effort *e)
{
    pd_spares_give(&e->call->session->spares, &e->request.body);
    pd_model_request_cleanup(&e->request);
    pd_try_cleanup(&e->try);
    free(e->fault);
}

static void set_fault(effort *e, char *fault)
{
    free(e->fault);
    e->fault = fault;
}

/* The number of the latest call that has had a whole reply, or 0. */
static uint64_t answered(pd_session *session)
{
    pthread_mutex_lock(&session->lock);
    uint64_t number = session->answered;
    pthread_mutex_unlock(&session->lock);
    return number;
}

static bool has_left(const pd_model_call *call)
{
    return call->listener.has_left != NULL && call->listener.has_left(call->listener.context);
}

static pd_status prepare(effort *e, bool wants_usage, pd_error *err)
{
    const pd_model_call *call = e->call;
    pd_session *session = call->session;
    pd_model_request_cleanup(&e->request);
    e->request.body = pd_spares_take(&session->spares, 0);
    PD_TRY(pd_model_request_prepare(&e->request, call->request, call->endpoint,
                                    session->model->name, wants_usage, err));
    pthread_mutex_lock(&session->lock);
    e->request.most.input_tokens += e->request.continues ? session->context_tokens : 0;
    pthread_mutex_unlock(&session->lock);
    return PD_OK;
}

static pd_status stop(const effort *e, pd_model_stop reason, pd_error *err)
{
    pd_account_stop(e->call->session->account, reason, err->message);
    return PD_ERR_LIMIT;
}

static pd_status reject(const effort *e, pd_error *err)
{
    const pd_http_reply *http = &e->try.http;
    pd_error_set(err, PD_ERR_LIMIT, "model \"%s\" %s: %s", e->call->session->model->label,
                 http->status != 0 ? "was refused by its server" : "cannot be called", e->try.why);
    if (http->fault != PD_HTTP_NO_FAULT) {
        pd_error_hint(err, "name the authority of the server's certificate in SSL_CERT_FILE");
    } else if (http->status == 401 || http->status == 403) {
        pd_error_hint(err, "check the model's `key`");
    } else if (http->status / 100 == 3 || http->status == 404 || http->status == 405) {
        pd_error_hint(err, "check the model's `name`, `url` and `api`");
    }
    return stop(e, PD_STOP_REJECTED, err);
}

static pd_status give_up(const effort *e, int64_t asked_ms, pd_error *err)
{
    const pd_model *model = e->call->session->model;
    if (has_left(e->call) && answered(e->call->session) > e->call->number) {
        return pd_agent_hung_up(err);
    }
    pd_error_set(err, PD_ERR_LIMIT, "model \"%s\" gave no answer in %u %s: %s", model->label,
                 e->failures, e->failures == 1 ? "try" : "tries", e->try.why);
    PD_AUTO(char) *patience = pd_format_duration(model->patience_ms);
    PD_AUTO(char) *asked = pd_format_duration(PD_MAX(asked_ms, 0));
    if (asked_ms > 0) {
        pd_error_hint(err, "it asks for a wait of %s, and its `patience` is %s in all", asked,
                      patience);
    } else if (e->billed_failures < MOST_BILLED_FAILURES) {
        pd_error_hint(err, "its `patience` is %s", patience);
    }
    return stop(e, PD_STOP_OUTAGE, err);
}

static pd_status pause_for(pd_model_call *call, int64_t delay_ms, pd_error *err)
{
    pd_account *account = call->session->account;
    int64_t since_ms = pd_now_ms();
    pd_status status = PD_OK;
    pd_account_begin_waiting(account);
    for (int64_t left_ms = delay_ms; status == PD_OK && left_ms >= 0;
         left_ms = since_ms + delay_ms - pd_now_ms()) {
        status = pd_sleep(PD_MIN(left_ms + 1, LOOK_FOR_AGENT_MS), call->wait, err);
        status = status == PD_OK && has_left(call) ? pd_agent_hung_up(err) : status;
    }
    pd_account_end_waiting(account);
    call->waited_ms += pd_now_ms() - since_ms;
    return status;
}

/* At an endpoint that is known to work, if there is one. */
static pd_status probe(effort *e, pd_call_verdict *out, pd_error *err)
{
    const pd_model_call *call = e->call;
    pd_session *session = call->session;
    pthread_mutex_lock(&session->lock);
    bool is_known = session->answered > 0;
    pd_endpoint endpoint = is_known ? session->answered_at : call->endpoint;
    pthread_mutex_unlock(&session->lock);

    PD_TRY(pd_probe(session, endpoint, call->wait, out, err));
    if (!is_known && endpoint == PD_ENDPOINT_RESPONSES && *out == PD_VERDICT_SUSPECT) {
        /* Many servers have only chat, to which an agent may yet turn. */
        PD_TRY(pd_probe(session, PD_ENDPOINT_CHAT, call->wait, out, err));
        e->lacks_endpoint = *out == PD_VERDICT_ANSWERED;
    }
    /* The request gets one more try, in case the server has only just recovered. */
    e->cleared_status = *out == PD_VERDICT_ANSWERED ? e->try.http.status : 0;
    return *out == PD_VERDICT_ANSWERED && has_left(call) ? pd_agent_hung_up(err) : PD_OK;
}

static void count_failure(effort *e)
{
    pd_model_call *call = e->call;
    pd_session *session = call->session;
    if (e->failures++ == 0) {
        pthread_mutex_lock(&session->lock);
        e->failing_since_ms = e->try.began_ms - session->endured_ms;
        pthread_mutex_unlock(&session->lock);
    }
    e->billed_failures += call->has_reply;
    e->errors = e->try.http.status == 500 ? e->errors + 1 : 0;
    set_fault(e,
              pd_format("model \"%s\" %s: %s", session->model->label,
                        call->has_streamed ? "broke off its reply" : "gave no answer", e->try.why));
}

static pd_status on_busy(effort *e, pd_error *err)
{
    pd_model_call *call = e->call;
    count_failure(e);
    if (e->try.http.fault == PD_HTTP_SILENT || e->billed_failures == MOST_BILLED_FAILURES) {
        return give_up(e, -1, err);
    }
    if (call->has_streamed) {
        e->is_over = true;
        return PD_OK;
    }
    int64_t left_ms = e->failing_since_ms + call->session->model->patience_ms - pd_now_ms();
    int64_t asked_ms = pd_retry_after_ms(&e->try.http);
    bool is_last = left_ms <= 0 || asked_ms > left_ms;
    if (e->errors > 0 && (is_last || e->errors >= ERRORS_BEFORE_A_PROBE)) {
        pd_call_verdict verdict = PD_VERDICT_BUSY;
        PD_TRY(probe(e, &verdict, err));
        if (verdict == PD_VERDICT_ANSWERED) {
            return PD_OK;
        }
    }
    if (is_last) {
        return give_up(e, asked_ms, err);
    }
    return pause_for(call, PD_MIN(pd_retry_delay_ms(e->failures, asked_ms), left_ms), err);
}

static pd_status on_suspect(effort *e, pd_error *err)
{
    set_fault(e, pd_format("model \"%s\" was refused by its server: %s",
                           e->call->session->model->label, e->try.why));
    pd_call_verdict verdict = PD_VERDICT_BUSY;
    PD_TRY(probe(e, &verdict, err));
    if (verdict == PD_VERDICT_BUSY) {
        return on_busy(e, err);
    }
    return verdict == PD_VERDICT_ANSWERED ? PD_OK : reject(e, err);
}

static pd_status on_own(effort *e, pd_error *err)
{
    pd_model_call *call = e->call;
    const char *body = pd_buffer_text(&e->try.http.body);
    if (e->request.added_usage &&
        (strstr(body, "stream_options") != NULL || strstr(body, "include_usage") != NULL)) {
        return prepare(e, false, err);
    }
    e->is_over = true;
    call->refusal = pd_strdup(e->try.why);
    set_fault(e, !e->lacks_endpoint
                     ? NULL
                     : pd_format("the server of model \"%s\" has chat completions, but not the "
                                 "responses that the agent asked for: %s",
                                 call->session->model->label, e->try.why));
    if (!call->has_streamed && call->body.length == 0) {
        return pd_error_set(err, PD_ERR_INVALID, "%s", e->try.why);
    }
    return PD_OK;
}

static void on_answer(effort *e)
{
    const pd_model_call *call = e->call;
    pd_session *session = call->session;
    const pd_usage *usage = &call->reply.usage;
    e->is_over = true;
    set_fault(e, NULL);
    if (call->only_counts) {
        return;
    }
    pthread_mutex_lock(&session->lock);
    session->answered = PD_MAX(session->answered, call->number);
    session->answered_at = call->endpoint;
    session->context_tokens =
        PD_MAX(session->context_tokens, usage->input_tokens + usage->output_tokens);
    session->endured_ms = 0;
    pd_account_note_fault(session->account, NULL);
    pthread_mutex_unlock(&session->lock);
}

static pd_status on_ended(effort *e, pd_error *err)
{
    const pd_model_call *call = e->call;
    const pd_http_reply *http = &e->try.http;
    bool is_first = answered(call->session) == 0 && !call->has_streamed;
    if (http->silent_ms >= (is_first ? TELLING_FIRST_SILENCE_MS : TELLING_SILENCE_MS)) {
        count_failure(e);
    } else if (call->has_streamed) {
        set_fault(e, NULL);
    }
    PD_TRY(pd_wait_check(call->wait, err));
    return pd_agent_hung_up(err);
}

static pd_call_verdict weigh(effort *e)
{
    int status = e->try.http.status;
    bool is_cleared = status != 0 && status == e->cleared_status;
    bool cannot_count = e->call->only_counts && (status == 404 || status == 405 || status == 501);
    e->cleared_status = 0;
    e->lacks_endpoint = e->lacks_endpoint && is_cleared;
    return (is_cleared && e->try.verdict != PD_VERDICT_REJECTED) || cannot_count ? PD_VERDICT_OWN
                                                                                 : e->try.verdict;
}

static pd_status take_turn(effort *e, pd_error *err)
{
    if (e->call->has_reply) {
        pd_model_call_record(e->call, e->try.why);
    }
    pd_try_cleanup(&e->try);
    PD_TRY(pd_try_run(&e->try, e->call, &e->request, err));
    if (e->try.was_ended) {
        return on_ended(e, err);
    }
    switch (weigh(e)) {
    case PD_VERDICT_ANSWERED:
        on_answer(e);
        return PD_OK;
    case PD_VERDICT_OWN:
        return on_own(e, err);
    case PD_VERDICT_BUSY:
        return on_busy(e, err);
    case PD_VERDICT_SUSPECT:
        return on_suspect(e, err);
    default:
        return reject(e, err);
    }
}

/* A client with a timeout of its own calls again, which must not start the patience afresh. */
static void leave_fault(const effort *e)
{
    pd_session *session = e->call->session;
    pthread_mutex_lock(&session->lock);
    if (e->fault != NULL && session->answered < e->call->number) {
        pd_account_note_fault(session->account, e->fault);
        if (e->failures > 0 && !e->call->has_streamed) {
            session->endured_ms = pd_now_ms() - e->failing_since_ms;
        }
    }
    pthread_mutex_unlock(&session->lock);
}

pd_status pd_model_call_run(pd_model_call *call, pd_error *err)
{
    pd_session *session = call->session;
    pthread_mutex_lock(&session->lock);
    call->number = ++session->calls;
    pthread_mutex_unlock(&session->lock);
    call->began_ms = pd_now_ms();

    PD_AUTO(effort) e = {call};
    pd_status status = prepare(&e, true, err);
    while (status == PD_OK && !e.is_over) {
        status = take_turn(&e, err);
    }
    leave_fault(&e);
    return status;
}

void pd_model_call_record(const pd_model_call *call, const char *error)
{
    if (call->only_counts) {
        return;
    }
    pd_model_exchange exchange = {
        .endpoint = call->endpoint,
        .request = call->request,
        .reply = call->has_reply ? &call->reply : NULL,
        .status = call->status,
        .error = error != NULL || call->has_reply ? error : pd_buffer_text(&call->body),
        .duration_ms = pd_now_ms() - call->began_ms,
        .waited_ms = call->waited_ms,
    };
    pd_trajectory_add(call->session->trajectory, &exchange);
}

void pd_model_call_cleanup(pd_model_call *call)
{
    pd_strings_cleanup(&call->reply_headers);
    pd_buffer_cleanup(&call->body);
    pd_model_reply_cleanup(&call->reply);
    free(call->refusal);
}
