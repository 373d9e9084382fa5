/* A host's engines, images and clones, each found once; declared in host.h. */
#include "sandbox/host_parts.h"

#include <string.h>

#include "base/digest.h"
#include "base/json.h"
#include "base/path.h"
#include "sandbox/git/url.h"

/* Something worked out once. Its lock is held meanwhile, so that others who want it wait, and the
 * rest do not. A failure leaves it empty for the next to try. */
typedef struct pd_pin {
    struct pd_pin *next;
    pd_hash key;
    pthread_mutex_t lock;
    pd_engine *engine;
    char *engine_folder;
    pd_image image;
    pd_clone_pin *clone;
    bool is_saved;
} pin;

void pd_host_free_pins(pd_host *host)
{
    while (host->pins != NULL) {
        pin *first = host->pins;
        host->pins = first->next;
        if (first->engine != NULL) {
            first->engine->backend->close(first->engine);
        }
        free(first->engine_folder);
        pd_image_cleanup(&first->image);
        pd_clone_pin_free(first->clone);
        pthread_mutex_destroy(&first->lock);
        free(first);
    }
}

static void unlock_pin(pin *held)
{
    pthread_mutex_unlock(&held->lock);
}
PD_DEFINE_AUTO(pin, unlock_pin)

enum {
    KEY_PARTS = 5
};

/* Runs store pins under these keys, so how they are made is fixed. */
static pd_hash key_of(const char *const parts[KEY_PARTS])
{
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    for (size_t i = 0; i < KEY_PARTS; i++) {
        pd_digest_text(digest, parts[i]);
    }
    return pd_digest_finish(digest);
}

static pin *lock_pin(pd_host *host, const char *const parts[KEY_PARTS])
{
    pd_hash key = key_of(parts);
    pthread_mutex_lock(&host->lock);
    pin *found = host->pins;
    while (found != NULL && strcmp(found->key.hex, key.hex) != 0) {
        found = found->next;
    }
    if (found == NULL) {
        found = pd_alloc(sizeof *found);
        found->next = host->pins;
        found->key = key;
        pthread_mutex_init(&found->lock, NULL);
        host->pins = found;
    }
    pthread_mutex_unlock(&host->lock);
    pthread_mutex_lock(&found->lock);
    return found;
}

pd_status pd_host_engine(pd_host *host, const char *backend, pd_engine **out, pd_error *err)
{
    const pd_backend *kind = pd_backend_named(backend);
    if (kind == NULL) {
        return pd_error_set(err, PD_ERR_INVALID,
                            "there is no back end \"%s\"; use local, docker or kubernetes",
                            backend);
    }
    PD_TRY(pd_walls_check_backend(host->walls, backend, err));
    PD_AUTO(pin) *held = lock_pin(host, (const char *[KEY_PARTS]){"engine", backend});
    if (held->engine == NULL) {
        free(held->engine_folder);
        held->engine_folder = pd_path_join(host->folder, backend);
        pd_engine_options options = {held->engine_folder, host->tenant,    host->log,  host->wait,
                                     host->claims,        host->for_sweep, host->walls};
        PD_TRY(kind->open(&options, &held->engine, err));
    }
    *out = held->engine;
    return PD_OK;
}

static pd_status load_pin(const pd_host *host, const pd_hash *key, json_t **out, pd_error *err)
{
    const pd_pin_keeper *keeper = &host->keeper;
    return keeper->load != NULL ? keeper->load(keeper->context, key->hex, out, err) : PD_OK;
}

static pd_status save_pin(const pd_host *host, const pd_hash *key, const json_t *value,
                          pd_error *err)
{
    const pd_pin_keeper *keeper = &host->keeper;
    return keeper->save != NULL ? keeper->save(keeper->context, key->hex, value, err) : PD_OK;
}

/* An id may begin with its repository. */
static const char *digest_in(const char *id)
{
    const char *at = strchr(id, '@');
    return at != NULL ? at + 1 : id;
}

static pd_status resolve_image(const pd_host *host, pd_engine *engine,
                               const pd_image_source *source, const char *kept_id, pd_image *out,
                               pd_error *err)
{
    if (kept_id != NULL) {
        pd_image_source by_id = {.name = kept_id,
                                 .build_log = source->build_log,
                                 .limits = source->limits,
                                 .network = source->network,
                                 .lifetime_ms = source->lifetime_ms};
        pd_status status = engine->backend->resolve(engine, &by_id, host->wait, out, err);
        if (status != PD_ERR_NOT_FOUND) {
            return status;
        }
    }
    PD_TRY(engine->backend->resolve(engine, source, host->wait, out, err));
    if (kept_id == NULL || strcmp(kept_id, out->id) == 0) {
        return PD_OK;
    }
    if (source->name == NULL || source->rebuild) {
        pd_log_printf(host->log, PD_LOG_WARNING,
                      "the engine has lost the image that this run began with for %s; using %.19s",
                      source->name != NULL ? source->name : source->build_context,
                      digest_in(out->id));
        return PD_OK;
    }
    pd_error_set(err, PD_ERR_NOT_FOUND,
                 "this run began with %s as %.19s, which the engine no longer has; it is now %.19s",
                 source->name, digest_in(kept_id), digest_in(out->id));
    return pd_error_hint(
        err, "load the old image, or go on with the new one by --rebuild --retry-errors");
}

static pd_status pin_image(const pd_host *host, pd_engine *engine, const pd_image_source *source,
                           pin *held, pd_error *err)
{
    PD_AUTO(json_t) *kept = NULL;
    PD_AUTO(pd_image) image = {0};
    /* An uploaded run's pin could be the id of any image, another tenant's too. */
    bool is_hearsay = host->walls != NULL && host->depth > 0;
    if (engine->backend->has_images && !is_hearsay) {
        PD_TRY(load_pin(host, &held->key, &kept, err));
    }
    PD_TRY(resolve_image(host, engine, source, pd_json_get_text(kept, "image"), &image, err));
    PD_AUTO(json_t) *found = json_pack("{s:s}", "image", image.id);
    held->is_saved = !engine->backend->has_images || json_equal(found, kept);
    held->image = image;
    image = (pd_image){0};
    return PD_OK;
}

pd_status pd_host_image(pd_host *host, pd_engine *engine, const pd_image_source *source,
                        const pd_image **out, pd_error *err)
{
    if (source->name != NULL) {
        PD_TRY(pd_walls_check_image(host->walls, source->name, err));
    } else if (engine->backend->has_images) {
        PD_TRY(pd_walls_check_build(host->walls, err));
    }
    const char *key[] = {"image", engine->backend->name, source->name, source->build_context,
                         source->dockerfile};
    const char *key_of_build[KEY_PARTS] = {"build", engine->backend->name, source->first_build};
    PD_AUTO(pin) *held = lock_pin(host, source->first_build != NULL ? key_of_build : key);
    if (held->image.id == NULL) {
        PD_TRY(pin_image(host, engine, source, held, err));
    }
    *out = &held->image;
    return PD_OK;
}

pd_status pd_host_keep_image(pd_host *host, const pd_image *image, pd_error *err)
{
    pthread_mutex_lock(&host->lock);
    pin *found = host->pins;
    while (&found->image != image) {
        found = found->next;
    }
    pthread_mutex_unlock(&host->lock);
    pthread_mutex_lock(&found->lock);
    PD_AUTO(pin) *held = found;
    if (!held->is_saved) {
        PD_AUTO(json_t) *value = json_pack("{s:s}", "image", image->id);
        PD_TRY(save_pin(host, &held->key, value, err));
        held->is_saved = true;
    }
    return PD_OK;
}

/* Of a repository on this host, by its path from the keeper's folder; else it is empty. */
static pd_hash second_key(const pd_host *host, const char *url, const char *revision)
{
    if (url[0] != '/' || host->keeper.folder == NULL) {
        return (pd_hash){0};
    }
    PD_AUTO(char) *path = pd_path_from(host->keeper.folder, url);
    return key_of((const char *[KEY_PARTS]){"git beside", path, revision});
}

pd_status pd_host_clone(pd_host *host, const char *url, const char *revision, pd_clone **out,
                        pd_error *err)
{
    PD_AUTO(char) *public_url = pd_git_without_logins(url);
    PD_AUTO(pin) *held = lock_pin(host, (const char *[KEY_PARTS]){"git", public_url, revision});
    PD_AUTO(char) *cache = pd_path_join(host->folder, "git");
    pd_hash second = second_key(host, url, revision);
    bool has_second = second.hex[0] != '\0';
    if (held->clone == NULL) {
        PD_AUTO(json_t) *kept = NULL;
        PD_TRY(load_pin(host, &held->key, &kept, err));
        if (kept == NULL && has_second) {
            /* It has moved. Its record comes first, before those of its submodules. */
            PD_TRY(load_pin(host, &second, &kept, err));
            json_object_set_new(json_array_get(kept, 0), "url", pd_json_text(public_url));
        }
        held->clone = pd_clone_pin_from_json(kept);
        held->is_saved = kept != NULL && !has_second;
    }
    if (held->clone == NULL) {
        return pd_error_set(err, PD_ERR_INVALID, "the run's record of %s is damaged", public_url);
    }
    pd_clone_options options = {cache,
                                url,
                                revision,
                                host->log,
                                host->wait,
                                .pin = held->clone,
                                .claims = host->claims,
                                .walls = host->walls};
    PD_AUTO(pd_clone) *clone = NULL;
    PD_TRY(pd_clone_open(&options, &clone, err));
    if (!held->is_saved) {
        PD_AUTO(json_t) *found = pd_clone_pin_to_json(held->clone);
        PD_TRY(save_pin(host, &held->key, found, err));
        PD_TRY(has_second ? save_pin(host, &second, found, err) : PD_OK);
        held->is_saved = true;
    }
    *out = PD_TAKE(clone);
    return PD_OK;
}
