#include "runner/model/call/verdict.h"

#include <string.h>
#include <time.h>

#include "base/fs.h"
#include "base/units.h"

enum {
    LEAST_DELAY_MS = 50,
    FIRST_DELAY_MS = 500,
    LONGEST_DELAY_MS = 30000,
    YEAR_S = 365 * 24 * 3600,
};

/* The first row that fits decides. `words` are looked for in the body. */
static const struct {
    int status;
    const char *words;
    pd_call_verdict verdict;
} rows[] = {
    {400, "api key not valid", PD_VERDICT_SUSPECT},
    {400, "invalid_api_key", PD_VERDICT_SUSPECT},
    {400, "incorrect api key", PD_VERDICT_SUSPECT},
    {400, "credit balance", PD_VERDICT_SUSPECT},
    {400, "usage limits", PD_VERDICT_SUSPECT},
    {400, "insufficient_quota", PD_VERDICT_SUSPECT},
    {400, "billing_", PD_VERDICT_SUSPECT},
    {400, "budget_exceeded", PD_VERDICT_SUSPECT},
    {400, "model_not_found", PD_VERDICT_SUSPECT},
    {400, "model not", PD_VERDICT_SUSPECT},
    {400, "invalid model", PD_VERDICT_SUSPECT},
    {400, "valid model id", PD_VERDICT_SUSPECT},
    {401, "", PD_VERDICT_SUSPECT},
    /* A request can draw this only from an account that cannot pay for one call. */
    {402, "", PD_VERDICT_REJECTED},
    {403, "", PD_VERDICT_SUSPECT},
    {404, "", PD_VERDICT_SUSPECT},
    {405, "", PD_VERDICT_SUSPECT},
    {407, "", PD_VERDICT_REJECTED},
    {408, "", PD_VERDICT_BUSY},
    {409, "", PD_VERDICT_BUSY},
    {410, "", PD_VERDICT_SUSPECT},
    {429, "insufficient_quota", PD_VERDICT_REJECTED},
    {429, "billing_not_active", PD_VERDICT_REJECTED},
    /* It is over a minute's allowance by itself, so no wait would help. */
    {429, "request too large", PD_VERDICT_OWN},
    {429, "", PD_VERDICT_BUSY},
    {498, "", PD_VERDICT_BUSY},
    {499, "", PD_VERDICT_BUSY},
    {501, "", PD_VERDICT_SUSPECT},
};

bool pd_blames_request(const char *words)
{
    static const char *const signs[] = {
        "context_length_exceeded", "context length", "context window",    "context size",
        "prompt is too long",      "invalid_prompt", "invalid prompt",    "usage policy",
        "content_filter",          "content filter", "content management"};
    for (size_t i = 0; i < PD_COUNT(signs); i++) {
        if (strcasestr(words, signs[i]) != NULL) {
            return true;
        }
    }
    return false;
}

pd_call_verdict pd_call_verdict_of(const pd_http_reply *reply)
{
    if (reply->fault == PD_HTTP_UNTRUSTED || reply->fault == PD_HTTP_TLS_FILES) {
        return PD_VERDICT_REJECTED;
    }
    if (reply->fault != PD_HTTP_NO_FAULT) {
        return PD_VERDICT_BUSY;
    }
    const char *body = pd_buffer_text(&reply->body);
    for (size_t i = 0; i < PD_COUNT(rows); i++) {
        if (rows[i].status == reply->status && strcasestr(body, rows[i].words) != NULL) {
            return rows[i].verdict;
        }
    }
    switch (reply->status / 100) {
    case 2:
        return PD_VERDICT_ANSWERED;
    case 3:
        return PD_VERDICT_SUSPECT;
    case 4:
        return PD_VERDICT_OWN;
    default:
        return reply->status == 500 && pd_blames_request(body) ? PD_VERDICT_OWN : PD_VERDICT_BUSY;
    }
}

static int64_t stated_ms(const char *value, double unit_ms)
{
    double number = 0;
    pd_error none;
    if (value == NULL || pd_parse_number(value, &number, &none) != PD_OK) {
        return -1;
    }
    return (int64_t)PD_MIN(number * unit_ms, YEAR_S * 1000.0);
}

int64_t pd_retry_after_ms(const pd_http_reply *reply)
{
    const char *after = pd_http_header(reply, "Retry-After");
    int64_t ms = stated_ms(pd_http_header(reply, "Retry-After-Ms"), 1);
    ms = ms >= 0 ? ms : stated_ms(after, 1000);
    int64_t then_s = ms >= 0 ? -1 : pd_http_date(after);
    if (then_s < 0) {
        return ms;
    }
    /* The server's clock may not be ours. */
    int64_t now_s = pd_http_date(pd_http_header(reply, "Date"));
    int64_t left_s = then_s - (now_s >= 0 ? now_s : time(NULL));
    return 1000 * PD_MIN(PD_MAX(left_s, 0), (int64_t)YEAR_S);
}

int64_t pd_retry_delay_ms(unsigned failures, int64_t asked_ms)
{
    if (asked_ms >= 0) {
        /* Trials that were told the same moment should not all come back at it. */
        return PD_MAX(asked_ms, LEAST_DELAY_MS) + pd_random_part(PD_MIN(asked_ms / 8, 1000));
    }
    int64_t most_ms = PD_MIN((int64_t)FIRST_DELAY_MS << PD_MIN(failures - 1, 16), LONGEST_DELAY_MS);
    return most_ms / 2 + pd_random_part(most_ms / 2);
}
