#include "runner/model/gateway.h"

#include <openssl/crypto.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>

#include "base/fs.h"
#include "base/log.h"
#include "runner/model/call/call.h"
#include "runner/model/call/request.h"
#include "runner/model/routes.h"
#include "runner/trial/mask.h"
#include "sandbox/tunnel.h"

#define TOKEN_PREFIX "sk-paddock-"

/* Of the requests that one trial has in the runner at once. More wait. */
#define ROOM_BYTES (2 * PD_REQUEST_MAX_BYTES)

enum {
    TOKEN_DIGITS = 48,
    LOOK_FOR_ROOM_MS = 10,
};

struct pd_gateway {
    pd_sandbox *sandbox;
    pd_session *session;
    pd_tunnel *tunnel;
    char token[sizeof TOKEN_PREFIX + TOKEN_DIGITS];
    atomic_size_t taken_bytes;
    pthread_mutex_t lock; /* of the report */
    pd_gateway_report report;
};

typedef struct client {
    pd_gateway *gateway;
    pd_inbound *inbound;
    pd_buffer body;
    size_t taken_bytes;
    bool is_aside; /* the request is no call of the model, so agents do without it */
} client;

static void give_back(client *c, size_t bytes)
{
    c->gateway->taken_bytes -= bytes;
    c->taken_bytes -= bytes;
}

static void client_cleanup(client *c)
{
    pd_spares_give(&c->gateway->session->spares, &c->body);
    give_back(c, c->taken_bytes);
}

/* A client that will send no more may shut its side, and still be listening. */
static bool has_left(void *context)
{
    const pd_inbound *inbound = context;
    struct pollfd end = {.fd = inbound->socket, .events = inbound->keep_alive ? POLLRDHUP : 0};
    return poll(&end, 1, 0) > 0;
}

static pd_status take_room(client *c, size_t bytes, pd_error *err)
{
    for (;;) {
        size_t taken = c->gateway->taken_bytes;
        if (taken + bytes > ROOM_BYTES) {
            PD_TRY(pd_sleep(LOOK_FOR_ROOM_MS, c->inbound->wait, err));
            if (has_left(c->inbound)) {
                return pd_agent_hung_up(err);
            }
        } else if (atomic_compare_exchange_weak(&c->gateway->taken_bytes, &taken, taken + bytes)) {
            c->taken_bytes = bytes;
            return PD_OK;
        }
    }
}

static pd_status send_error(const client *c, int status, const char *message, pd_error *err)
{
    return pd_model_route_send_error(c->inbound, c->gateway->session->model->api, status, message,
                                     err);
}

static void note_refusal(const client *c, const char *by, const char *words)
{
    pd_gateway_report *report = &c->gateway->report;
    PD_AUTO(char) *masked = pd_mask_text(words, &c->gateway->session->unquotable);
    PD_AUTO(char) *shown = pd_printable(masked);
    pthread_mutex_lock(&c->gateway->lock);
    if (!c->is_aside || report->refusals == 0) {
        free(report->refusal);
        report->refusal = pd_format("by %s: %s", by, shown);
    }
    report->refusals += !c->is_aside;
    pthread_mutex_unlock(&c->gateway->lock);
}

static pd_status refuse(const client *c, int status, const char *message, pd_error *err)
{
    note_refusal(c, "the gateway", message);
    return send_error(c, status, message, err);
}

static void note_call(const client *c, const pd_model_call *call, const pd_error *failure)
{
    if (call->refusal != NULL) {
        note_refusal(c, "the model's server", call->refusal);
    } else if (failure->status == PD_ERR_INVALID) {
        note_refusal(c, "the gateway", failure->message);
    } else if (call->has_reply) {
        pthread_mutex_lock(&c->gateway->lock);
        c->gateway->report.has_served = true;
        pthread_mutex_unlock(&c->gateway->lock);
    }
}

static bool is_token(const pd_gateway *gateway, const char *text)
{
    size_t length = sizeof gateway->token - 1;
    return text != NULL && strlen(text) == length &&
           CRYPTO_memcmp(text, gateway->token, length) == 0;
}

static bool has_token(const client *c)
{
    const char *bearer = pd_inbound_header(c->inbound, "Authorization");
    bearer = bearer != NULL && strncasecmp(bearer, "Bearer ", 7) == 0 ? bearer + 7 : NULL;
    return is_token(c->gateway, bearer) ||
           is_token(c->gateway, pd_inbound_header(c->inbound, "X-Api-Key"));
}

static pd_status read_body(client *c, pd_error *err)
{
    uint64_t bytes = c->inbound->chunked ? PD_REQUEST_MAX_BYTES : c->inbound->body_bytes;
    if (bytes > PD_REQUEST_MAX_BYTES) {
        return pd_error_set(err, PD_ERR_LIMIT, "the request is larger than the limit of %zu bytes",
                            PD_REQUEST_MAX_BYTES);
    }
    PD_TRY(take_room(c, (size_t)bytes, err));
    c->body = pd_spares_take(&c->gateway->session->spares, PD_REQUEST_MAX_BYTES);
    if (pd_inbound_body(c->inbound, pd_buffer_sink(&c->body), err) != PD_OK) {
        return pd_error_wrap(err, "the request");
    }
    give_back(c, c->taken_bytes - c->body.length);
    return PD_OK;
}

/* Others could choose an organisation or a project, or tell the server what to believe of us. */
static void pass_headers(const pd_inbound *inbound, pd_strings *into)
{
    static const char *const names[] = {"accept", "anthropic-version", "anthropic-beta",
                                        "openai-beta"};
    for (size_t i = 0; i < inbound->headers.count; i++) {
        const char *header = inbound->headers.items[i];
        for (size_t n = 0; n < PD_COUNT(names); n++) {
            size_t length = strlen(names[n]);
            if (strncasecmp(header, names[n], length) == 0 && header[length] == ':') {
                pd_strings_adopt(into, pd_format("%s%s", names[n], header + length));
            }
        }
    }
}

static pd_status begin_stream(void *inbound, const pd_strings *headers, pd_error *err)
{
    return pd_inbound_begin_parts(inbound, 200, pd_strings_argv(headers), err);
}

static int status_of_failure(const pd_model_call *call, pd_status failure)
{
    if (failure == PD_ERR_INVALID) {
        return call->status >= 400 ? call->status : 400;
    }
    switch (pd_account_stopped(call->session->account)) {
    case PD_STOP_TRIAL_BUDGET:
    case PD_STOP_RUN_BUDGET:
        return 402;
    case PD_STOP_REJECTED:
        return 403;
    default:
        return 503;
    }
}

static pd_status deliver(const client *c, pd_model_call *call, const pd_error *failure,
                         pd_error *err)
{
    if (call->has_streamed) {
        return failure->status != PD_OK || call->is_cut
                   ? pd_error_set(err, PD_ERR_IO, "the stream is cut")
                   : pd_inbound_end_parts(c->inbound, err);
    }
    if (failure->status != PD_OK) {
        call->status = status_of_failure(call, failure->status);
        /* A server's words about a key that it refuses may show part of it. */
        const char *message = pd_account_stopped(call->session->account) == PD_STOP_REJECTED
                                  ? "the model's server refuses its key, name or credit"
                                  : failure->message;
        return send_error(c, call->status, message, err);
    }
    if (call->status == 429) {
        pd_strings_add(&call->reply_headers, "X-Should-Retry: false");
    }
    return pd_inbound_reply(c->inbound, call->status, pd_strings_argv(&call->reply_headers),
                            (pd_span){call->body.data, call->body.length}, err);
}

static bool is_malformed(const pd_error *failure)
{
    return failure->status == PD_ERR_INVALID || failure->status == PD_ERR_LIMIT;
}

static pd_status serve_call(client *c, const pd_model_route *route, pd_error *err)
{
    pd_inbound *inbound = c->inbound;
    const char *coding = pd_inbound_header(inbound, "Content-Encoding");
    if (coding != NULL && strcasecmp(coding, "identity") != 0) {
        return refuse(c, 415, "the request must not be compressed", err);
    }
    if (read_body(c, err) != PD_OK) {
        inbound->keep_alive = false;
        return is_malformed(err)
                   ? refuse(c, err->status == PD_ERR_LIMIT ? 413 : 400, err->message, err)
                   : send_error(c, 400, err->message, err);
    }

    PD_AUTO(pd_strings) headers = {0};
    pass_headers(inbound, &headers);
    bool is_beta =
        route->endpoint == PD_ENDPOINT_MESSAGES && strstr(inbound->target, "beta=true") != NULL;
    PD_AUTO(pd_model_call) call = {
        .session = c->gateway->session,
        .endpoint = route->endpoint,
        .only_counts = route->kind == PD_MODEL_ROUTE_COUNT,
        .query = is_beta ? "?beta=true" : NULL,
        .headers = pd_strings_argv(&headers),
        .request = {pd_buffer_text(&c->body), c->body.length},
        .listener = {begin_stream, has_left, inbound, pd_inbound_parts(inbound)},
        .wait = inbound->wait,
    };
    pd_error failure;
    failure.status = pd_model_call_run(&call, &failure);
    note_call(c, &call, &failure);
    pd_status status = deliver(c, &call, &failure, err);
    pd_model_call_record(&call, failure.status == PD_OK ? NULL : failure.message);
    return status;
}

static pd_status serve_request(pd_gateway *gateway, pd_inbound *inbound, pd_error *err)
{
    PD_AUTO(client) c = {gateway, inbound};
    const pd_model *model = gateway->session->model;
    bool found = false;
    if (pd_inbound_next(inbound, &found, err) != PD_OK) {
        return is_malformed(err) ? refuse(&c, 400, err->message, err) : err->status;
    }
    if (!found) {
        inbound->keep_alive = false;
        return PD_OK;
    }
    const pd_model_route *route = pd_model_route_find(model->api, inbound->method, inbound->target);
    c.is_aside =
        route != NULL ? route->kind != PD_MODEL_ROUTE_CALL : strcmp(inbound->method, "POST") != 0;
    if (!has_token(&c)) {
        return refuse(&c, 401,
                      model->api == PD_API_OPENAI ? "the key is not this trial's OPENAI_API_KEY"
                                                  : "the key is not this trial's ANTHROPIC_API_KEY",
                      err);
    }
    if (route == NULL) {
        PD_AUTO(char) *target = pd_mask_text(inbound->target, &gateway->session->unquotable);
        PD_AUTO(char) *known = pd_model_routes_describe(model->api);
        PD_AUTO(char) *message = pd_format("there is no %.20s %.200s; model \"%s\" has %s",
                                           inbound->method, target, model->label, known);
        return refuse(&c, 404, message, err);
    }
    return route->kind == PD_MODEL_ROUTE_CALL || route->kind == PD_MODEL_ROUTE_COUNT
               ? serve_call(&c, route, err)
               : pd_model_route_send_models(inbound, model, route->kind, err);
}

static void serve(void *gateway, int socket, pd_wait wait)
{
    PD_AUTO(pd_inbound) inbound = {.socket = socket, .wait = wait};
    pd_error ended;
    while (serve_request(gateway, &inbound, &ended) == PD_OK && inbound.keep_alive) {
    }
    pd_inbound_linger(&inbound);
}

pd_status pd_gateway_open(pd_sandbox *sandbox, pd_session *session, pd_gateway **out, pd_error *err)
{
    PD_AUTO(pd_gateway) *gateway = pd_alloc(sizeof *gateway);
    *gateway =
        (pd_gateway){sandbox, session, .token = TOKEN_PREFIX, .lock = PTHREAD_MUTEX_INITIALIZER};
    pd_random_hex(gateway->token + strlen(TOKEN_PREFIX), TOKEN_DIGITS + 1);
    if (pd_tunnel_open(sandbox, PD_GATEWAY_ADDRESS, (pd_tunnel_handler){serve, gateway},
                       &gateway->tunnel, err) != PD_OK) {
        return pd_error_wrap(err, "open the gateway to model \"%s\"", session->model->label);
    }
    *out = PD_TAKE(gateway);
    return PD_OK;
}

static const char *value_in_effect(const pd_gateway *gateway, const pd_strings *env,
                                   const char *name)
{
    const char *value = pd_env_get(env, name);
    return value != NULL ? value : pd_env_get(&gateway->sandbox->env, name);
}

static char *with_our_address(const char *exempt)
{
    if (exempt == NULL || exempt[0] == '\0') {
        return pd_strdup(PD_GATEWAY_ADDRESS);
    }
    return strcmp(exempt, "*") == 0 ? pd_strdup(exempt)
                                    : pd_format("%s," PD_GATEWAY_ADDRESS, exempt);
}

/* Programs read either name, so one that is set must not hide the other. */
static void avoid_proxy(const pd_gateway *gateway, pd_strings *env)
{
    const char *lower = value_in_effect(gateway, env, "no_proxy");
    const char *upper = value_in_effect(gateway, env, "NO_PROXY");
    PD_AUTO(char) *new_lower = with_our_address(lower != NULL ? lower : upper);
    PD_AUTO(char) *new_upper = with_our_address(upper != NULL ? upper : lower);
    pd_env_set(env, "no_proxy", new_lower);
    pd_env_set(env, "NO_PROXY", new_upper);
}

void pd_gateway_set_env(const pd_gateway *gateway, pd_strings *env)
{
    const pd_model *model = gateway->session->model;
    bool is_openai = model->api == PD_API_OPENAI;
    PD_AUTO(char) *url = pd_format("http://" PD_GATEWAY_ADDRESS ":%u%s",
                                   pd_tunnel_port(gateway->tunnel), is_openai ? "/v1" : "");
    pd_env_set(env, "PADDOCK_MODEL", model->name);
    pd_env_set(env, is_openai ? "OPENAI_BASE_URL" : "ANTHROPIC_BASE_URL", url);
    pd_env_set(env, is_openai ? "OPENAI_API_KEY" : "ANTHROPIC_API_KEY", gateway->token);
    avoid_proxy(gateway, env);
}

const pd_gateway_report *pd_gateway_close(pd_gateway *gateway)
{
    pd_tunnel_free(PD_TAKE(gateway->tunnel));
    return &gateway->report;
}

void pd_gateway_free(pd_gateway *gateway)
{
    if (gateway != NULL) {
        free(pd_gateway_close(gateway)->refusal);
        pthread_mutex_destroy(&gateway->lock);
        free(gateway);
    }
}
