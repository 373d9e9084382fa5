#include "runner/network/denials.h"

#include <pthread.h>
#include <string.h>

#include "base/url_text.h"
#include "runner/trial/mask.h"

enum {
    DESCRIBED_HOSTS = 5
};

static const char *const reasons[] = {
    [PD_DENIAL_NOT_LISTED] = "not_listed",
    [PD_DENIAL_NOT_PUBLIC] = "not_public",
    [PD_DENIAL_OTHER_SITE] = "other_site",
};

typedef struct tally {
    pd_denial first;
    json_int_t count;
} tally;

struct pd_denials {
    pd_strings secrets; /* in lower case, as names are */
    pthread_mutex_t lock;
    json_int_t count;
    tally hosts[PD_DENIALS_MAX_HOSTS];
    size_t host_count;
    size_t failures;
    char *first_failure; /* masked */
};

char *pd_denial_remedy(const pd_denial *denial)
{
    pd_destination address = {.address = denial->address, .port = denial->to.port};
    return pd_destination_format(denial->reason == PD_DENIAL_NOT_PUBLIC ? &address : &denial->to);
}

pd_denials *pd_denials_new(const pd_strings *secrets)
{
    pd_denials *denials = pd_alloc(sizeof *denials);
    pthread_mutex_init(&denials->lock, NULL);
    for (size_t i = 0; i < secrets->count; i++) {
        pd_strings_adopt(&denials->secrets, pd_lower_case(secrets->items[i]));
    }
    return denials;
}

void pd_denials_free(pd_denials *denials)
{
    if (denials != NULL) {
        pthread_mutex_destroy(&denials->lock);
        pd_strings_cleanup(&denials->secrets);
        free(denials->first_failure);
        free(denials);
    }
}

static bool is_same(const pd_denial *a, const pd_denial *b)
{
    return a->reason == b->reason && a->to.port == b->to.port &&
           strcmp(a->to.name, b->to.name) == 0 &&
           memcmp(a->to.address.bytes, b->to.address.bytes, sizeof(pd_address)) == 0;
}

void pd_denials_add(pd_denials *denials, const pd_denial *denial)
{
    pthread_mutex_lock(&denials->lock);
    size_t at = 0;
    while (at < denials->host_count && !is_same(&denials->hosts[at].first, denial)) {
        at++;
    }
    if (at == denials->host_count && at < PD_DENIALS_MAX_HOSTS) {
        denials->hosts[denials->host_count++].first = *denial;
    }
    if (at < denials->host_count) {
        denials->hosts[at].count++;
    }
    denials->count++;
    pthread_mutex_unlock(&denials->lock);
}

void pd_denials_add_failure(pd_denials *denials, const char *cause)
{
    pthread_mutex_lock(&denials->lock);
    if (denials->failures++ == 0) {
        denials->first_failure = pd_mask_text(cause, &denials->secrets);
    }
    pthread_mutex_unlock(&denials->lock);
}

char *pd_denials_describe_failures(pd_denials *denials, const char *phase)
{
    pthread_mutex_lock(&denials->lock);
    size_t count = denials->failures;
    char *line = count == 0
                     ? NULL
                     : pd_format("sandbox.network.%s allowed %zu request%s that failed: %s", phase,
                                 count, count == 1 ? "" : "s", denials->first_failure);
    pthread_mutex_unlock(&denials->lock);
    return line;
}

static json_t *tally_to_json(const tally *t, const pd_strings *secrets)
{
    const pd_denial *denial = &t->first;
    PD_AUTO(char) *host = pd_destination_format(&denial->to);
    PD_AUTO(char) *masked = pd_mask_text(host, secrets);
    bool has_address = denial->reason == PD_DENIAL_NOT_PUBLIC && denial->to.name[0] != '\0';
    PD_AUTO(char) *address = has_address ? pd_denial_remedy(denial) : NULL;
    return json_pack("{ss ss ss* sI}", "host", masked, "reason", reasons[denial->reason], "address",
                     address, "count", t->count);
}

json_t *pd_denials_to_json(pd_denials *denials)
{
    pthread_mutex_lock(&denials->lock);
    PD_AUTO(json_t) *hosts = json_array();
    for (size_t i = 0; i < denials->host_count; i++) {
        json_array_append_new(hosts, tally_to_json(&denials->hosts[i], &denials->secrets));
    }
    json_int_t count = denials->count;
    pthread_mutex_unlock(&denials->lock);
    return count > 0 ? json_pack("{sI sO}", "count", count, "hosts", hosts) : NULL;
}

char *pd_denials_describe(const json_t *record, const char *phase)
{
    const json_t *hosts = json_object_get(record, "hosts");
    PD_AUTO(pd_strings) names = {0};
    for (size_t i = 0; i < PD_MIN(json_array_size(hosts), DESCRIBED_HOSTS); i++) {
        const char *host = pd_json_get_text(json_array_get(hosts, i), "host");
        const char *address = pd_json_get_text(json_array_get(hosts, i), "address");
        pd_strings_adopt(&names, address != NULL ? pd_format("%s (at %s)", host, address)
                                                 : pd_format("%s", host));
    }
    PD_AUTO(char) *list = pd_strings_join(&names, ", ");
    json_int_t count = json_integer_value(json_object_get(record, "count"));
    return pd_format("sandbox.network.%s denied %" JSON_INTEGER_FORMAT " request%s, to %s%s", phase,
                     count, count == 1 ? "" : "s", list,
                     json_array_size(hosts) > DESCRIBED_HOSTS ? " and others" : "");
}
