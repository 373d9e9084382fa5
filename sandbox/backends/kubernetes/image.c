#include "sandbox/backends/kubernetes/image.h"

#include <string.h>

#include "base/image_name.h"
#include "sandbox/backends/kubernetes/api.h"
#include "sandbox/backends/kubernetes/exec.h"
#include "sandbox/backends/kubernetes/isolation.h"
#include "sandbox/backends/kubernetes/notes.h"
#include "sandbox/backends/kubernetes/spares.h"
#include "sandbox/wire/flags.h"

static const char last_image[] = "last image";

/* Before an id in another repository than the name's. A runtime reports any that it knows the image
 * by, and the nodes may not be able, or allowed, to pull from that one. */
#define ALIAS "alias:"

/* Some runtimes put a scheme before it. */
static char *id_of(const pd_image_name *name, const char *reported)
{
    PD_AUTO(char) *repository = pd_image_name_full(name);
    if (strchr(name->whole, '@') != NULL) {
        return pd_format("%s@%s", repository, name->version);
    }
    pd_error unnamed;
    PD_AUTO(pd_image_name) pulled = {0};
    const char *scheme_end = strstr(reported, "://");
    reported = scheme_end != NULL ? scheme_end + strlen("://") : reported;
    const char *digest = strchr(reported, '@');
    if (digest == NULL || pd_image_name_parse(reported, &pulled, &unnamed) != PD_OK) {
        return pd_strdup(reported);
    }
    PD_AUTO(char) *origin = pd_image_name_full(&pulled);
    return strcmp(origin, repository) == 0 ? pd_format("%s%s", repository, digest)
                                           : pd_format(ALIAS "%s", reported);
}

pd_status pd_kube_check_image(const pd_kube_instance *instance, const pd_image *image,
                              pd_error *err)
{
    PD_AUTO(pd_image_name) name = {0};
    PD_TRY(pd_image_name_parse(image->reference, &name, err));
    PD_AUTO(char) *id = id_of(&name, instance->state.image_id);
    /* Ids of two kinds or two repositories may be of one image, but nothing shows that they are. */
    if (strcmp(id, image->id) == 0) {
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_ENGINE, "this run began with %s as %s, and a node has it as %s",
                 image->reference, image->id, id);
    return pd_error_hint(err, "load the same image into every node, or push it to a registry");
}

/* Replaces *note by the id, and the fields of the guest's description. */
static pd_status describe(pd_cluster *cluster, const pd_image_name *name, pd_kube_order order,
                          pd_wait wait, json_t **note, pd_error *err)
{
    order.as_image = true;
    PD_AUTO(pd_kube_instance) *probe = NULL;
    PD_AUTO(pd_strings) fields = {0};
    PD_TRY(pd_kube_instance_start(cluster, &order, wait, &probe, err));
    PD_TRY(pd_kube_exec_fields(cluster, (pd_kube_command){probe->pod->name, PD_GUEST_DESCRIBE},
                               wait, &fields, err));
    PD_AUTO(char) *id = id_of(name, probe->state.image_id);
    if (fields.count < 2 || id[0] == '\0') {
        return pd_error_set(err, PD_ERR_ENGINE, "a pod of %s did not say what it runs",
                            name->whole);
    }
    json_decref(*note);
    *note = json_pack("{so so}", "id", pd_json_text(id), "fields", pd_json_texts(&fields));
    pd_kube_note_stamp(*note);
    return PD_OK;
}

static bool was_pulled(const json_t *note)
{
    const char *id = pd_kube_text_at(note, "id");
    return strchr(id, '@') != NULL && !pd_starts_with(id, ALIAS);
}

/* A digest runs the same wherever its tag has moved, and nodes keep a tag's old image anyway. */
static bool needs_no_pod(const pd_image_name *name, const json_t *note)
{
    return strchr(name->whole, '@') != NULL || (was_pulled(note) && pd_kube_note_is_fresh(note));
}

/* The name may have moved since the note was made. The pod that finds out is kept as a spare. */
static pd_status confirm(pd_cluster *cluster, const pd_image_name *name, const pd_kube_order *order,
                         json_t *note, pd_wait wait, bool *holds, pd_error *err)
{
    *holds = needs_no_pod(name, note);
    if (*holds) {
        return PD_OK;
    }
    PD_AUTO(pd_kube_instance) *instance = NULL;
    PD_TRY(pd_kube_instance_start(cluster, order, wait, &instance, err));
    PD_AUTO(char) *id = id_of(name, instance->state.image_id);
    *holds = strcmp(id, pd_kube_text_at(note, "id")) == 0;
    if (*holds) {
        pd_kube_note_stamp(note);
        pd_kube_spares_add(cluster, id, order, PD_TAKE(instance));
    }
    return PD_OK;
}

static void read_note(const json_t *note, const pd_image_name *name, pd_image *out)
{
    PD_AUTO(pd_strings) fields = {0};
    pd_json_get_texts(note, "fields", &fields);
    const char *id = pd_kube_text_at(note, "id");
    *out = (pd_image){.id = pd_strdup(id),
                      .reference = pd_strdup(was_pulled(note) ? id : name->whole),
                      .user = pd_strdup(strcmp(fields.items[0], "0") != 0 ? fields.items[0] : NULL),
                      .workdir = pd_strdup(fields.items[1])};
    pd_strings_add_all(&out->env, pd_strings_argv(&fields) + 2);
}

static pd_status check_source(const pd_image_source *source, pd_error *err)
{
    if (source->name == NULL) {
        pd_error_set(err, PD_ERR_UNSUPPORTED, "the kubernetes back end needs the name of an image");
        return pd_error_hint(err, "push one to a registry that the nodes reach");
    }
    bool is_alias = pd_starts_with(source->name, ALIAS) && strchr(source->name, '@') != NULL;
    if (pd_is_image_id(source->name) || pd_starts_with(source->name, "sha256:") || is_alias) {
        pd_error_set(err, PD_ERR_NOT_FOUND, "a cluster cannot run the image %s by its id",
                     source->name);
        return pd_error_hint(err, "write NAME:TAG, or NAME@DIGEST");
    }
    return PD_OK;
}

pd_status pd_kube_resolve(pd_engine *engine, const pd_image_source *source, pd_wait wait,
                          pd_image *out, pd_error *err)
{
    pd_cluster *cluster = pd_cluster_of(engine);
    PD_AUTO(pd_image_name) name = {0};
    PD_TRY(check_source(source, err));
    PD_TRY(pd_image_name_parse(source->name, &name, err));
    PD_TRY(source->network ? PD_OK : pd_kube_isolation_prepare(cluster, wait, err));
    pd_kube_order order = {name.whole,
                           name.whole,
                           source->limits,
                           source->network,
                           source->lifetime_ms > 0 ? source->lifetime_ms + PD_KUBE_SPARE_MS : 0,
                           .needs_status = true};
    PD_AUTO(char) *topic = pd_format("image %s", name.whole);
    PD_AUTO(json_t) *note = pd_kube_note_read(cluster, topic);
    PD_AUTO(pd_strings) fields = {0};
    pd_json_get_texts(note, "fields", &fields);
    bool holds = false;
    if (fields.count >= 2) {
        PD_TRY(confirm(cluster, &name, &order, note, wait, &holds, err));
    }
    if (!holds) {
        PD_TRY(describe(cluster, &name, order, wait, &note, err));
        PD_AUTO(json_t) *last = json_pack("{ss}", "name", name.whole);
        pd_kube_note_write(cluster, last_image, last);
    }
    if (source->rebuild && was_pulled(note)) {
        order.pulls_anew = true;
        PD_TRY(describe(cluster, &name, order, wait, &note, err));
    }
    pd_kube_note_write(cluster, topic, note);
    read_note(note, &name, out);
    return PD_OK;
}

typedef struct smallest {
    char *name;
    json_int_t bytes;
} smallest;

static void keep_smallest(void *context, const json_t *node)
{
    smallest *found = context;
    const json_t *images = pd_kube_at(node, "status.images");
    bool is_ours =
        strcmp(pd_kube_text_at(node, "status.nodeInfo.architecture"), pd_kube_architecture()) == 0;
    for (size_t i = 0; is_ours && i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        json_int_t bytes = json_integer_value(json_object_get(image, "sizeBytes"));
        PD_AUTO(pd_strings) names = {0};
        pd_json_get_texts(image, "names", &names);
        for (size_t j = 0; j < names.count; j++) {
            if (strstr(names.items[j], "sha256:") == NULL &&
                (found->name == NULL || bytes < found->bytes)) {
                free(found->name);
                *found = (smallest){pd_strdup(names.items[j]), bytes};
            }
        }
    }
}

char *pd_kube_any_image(pd_cluster *cluster, pd_wait wait)
{
    PD_AUTO(json_t) *last = pd_kube_note_read(cluster, last_image);
    smallest found = {pd_strdup(pd_json_get_text(last, "name"))};
    pd_kube_request request = {.path = "/api/v1/nodes?labelSelector=kubernetes.io%2Fos%3Dlinux",
                               .wait = wait,
                               .is_hasty = true};
    pd_error not_allowed;
    if (found.name == NULL) {
        (void)pd_kube_list(cluster, &request, keep_smallest, &found, NULL, &not_allowed);
    }
    return found.name != NULL ? found.name : pd_strdup("busybox");
}
