#include "sandbox/backends/kubernetes/spares.h"

#include <string.h>

typedef struct spare {
    struct spare *next;
    char *image_id;
    pd_kube_order order; /* with no strings */
    pd_kube_instance *instance;
} spare;

struct pd_kube_spares {
    pthread_mutex_t lock;
    spare *first;
};

static void destroy_all(spare *first)
{
    while (first != NULL) {
        spare *next = first->next;
        pd_kube_instance_cleanup(&first->instance);
        free(first->image_id);
        free(first);
        first = next;
    }
}

pd_kube_spares *pd_kube_spares_new(void)
{
    pd_kube_spares *spares = pd_alloc(sizeof *spares);
    *spares = (pd_kube_spares){PTHREAD_MUTEX_INITIALIZER};
    return spares;
}

void pd_kube_spares_free(pd_kube_spares *spares)
{
    destroy_all(spares->first);
    free(spares);
}

void pd_kube_spares_add(pd_cluster *cluster, const char *image_id, const pd_kube_order *order,
                        pd_kube_instance *instance)
{
    spare *added = pd_alloc(sizeof *added);
    *added = (spare){NULL, pd_strdup(image_id), *order, instance};
    added->order.image = added->order.label = NULL;
    pthread_mutex_lock(&cluster->spares->lock);
    added->next = cluster->spares->first;
    cluster->spares->first = added;
    pthread_mutex_unlock(&cluster->spares->lock);
}

static bool fits(const spare *s, const pd_kube_order *order)
{
    struct pollfd ended = {.fd = s->instance->instance.stream, .events = POLLRDHUP};
    int64_t left_ms = s->order.lifetime_ms - (pd_now_ms() - s->instance->began_ms);
    /* A lifetime of 0 is the longest. */
    bool lasts =
        order->lifetime_ms == 0 ? s->order.lifetime_ms == 0 : left_ms >= order->lifetime_ms;
    return s->order.network == order->network && s->order.limits.cpus == order->limits.cpus &&
           s->order.limits.memory_bytes == order->limits.memory_bytes && lasts &&
           poll(&ended, 1, 0) == 0;
}

pd_kube_instance *pd_kube_spares_take(pd_cluster *cluster, const char *image_id,
                                      const pd_kube_order *order)
{
    pthread_mutex_lock(&cluster->spares->lock);
    spare **link = &cluster->spares->first;
    while (*link != NULL && strcmp((*link)->image_id, image_id) != 0) {
        link = &(*link)->next;
    }
    spare *found = *link;
    *link = found != NULL ? PD_TAKE(found->next) : NULL;
    pthread_mutex_unlock(&cluster->spares->lock);
    pd_kube_instance *taken = found != NULL && fits(found, order) ? PD_TAKE(found->instance) : NULL;
    destroy_all(found);
    return taken;
}

void pd_kube_spares_drop(pd_cluster *cluster)
{
    pthread_mutex_lock(&cluster->spares->lock);
    spare *all = PD_TAKE(cluster->spares->first);
    pthread_mutex_unlock(&cluster->spares->lock);
    destroy_all(all);
}
