#include "sandbox/backends/kubernetes/notes.h"

#include <time.h>

#include "base/digest.h"
#include "base/path.h"

enum {
    FRESH_S = 60 * 60
};

static const char folder_name[] = "notes";

static char *path_of(const pd_cluster *cluster, const char *topic)
{
    PD_AUTO(pd_digest) *digest = pd_digest_new();
    pd_digest_text(digest, pd_kube_access_url(cluster->access));
    pd_digest_text(digest, cluster->namespace_name);
    pd_digest_text(digest, topic);
    return pd_format("%s/%s/%s", cluster->folder, folder_name, pd_digest_finish(digest).hex);
}

json_t *pd_kube_note_read(const pd_cluster *cluster, const char *topic)
{
    PD_AUTO(char) *path = path_of(cluster, topic);
    json_t *note = NULL;
    pd_error absent;
    return pd_json_read(AT_FDCWD, path, 4 * PD_MIB, &note, &absent) == PD_OK ? note : NULL;
}

void pd_kube_note_write(const pd_cluster *cluster, const char *topic, const json_t *note)
{
    PD_AUTO(char) *path = path_of(cluster, topic);
    PD_AUTO(char) *folder = pd_path_parent(path);
    pd_error unkept;
    if (pd_folder_make(AT_FDCWD, folder, 0700, &unkept) == PD_OK) {
        (void)pd_json_write(AT_FDCWD, path, note, false, &unkept);
    }
}

void pd_kube_note_stamp(json_t *note)
{
    json_object_set_new(note, "time", json_integer(time(NULL)));
}

bool pd_kube_note_is_fresh(const json_t *note)
{
    json_int_t now_s = time(NULL);
    json_int_t noted_s = json_integer_value(json_object_get(note, "time"));
    return noted_s <= now_s && noted_s > now_s - FRESH_S;
}

static void sweep_note(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    (void)context;
    if (pd_sweep_is_due(sweep, item->info.st_mtim)) {
        pd_sweep_remove(sweep, PD_SWEPT_INDEX, item->path, NULL);
    }
}

void pd_kube_notes_sweep(const pd_cluster *cluster, const pd_sweep *sweep)
{
    PD_AUTO(char) *folder = pd_path_join(cluster->folder, folder_name);
    pd_sweep_each(sweep, folder, sweep_note, NULL);
}
