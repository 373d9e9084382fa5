#include "runner/prepare/intake.h"

#include "base/fs.h"
#include "base/thread.h"
#include "sandbox/copy/select.h"
#include "sandbox/git/draft.h"
#include "sandbox/git/oid_set.h"

struct pd_intake {
    pthread_t thread;
    bool has_thread;
    _Atomic bool is_abandoned;

    /* The thread's. */
    char *folder;
    pd_strings paths;
    pd_objects *objects;
    pd_wait wait;
    pd_source content; /* of the file that it is at */
    pd_oid_set stored;

    /* The sender's. */
    pd_entry_source tree;
    pd_entry_sink sink;
    pd_listing sent; /* unsorted; only what is no folder, and of that the type, size and id */
};

static bool has_content(const pd_entry *entry)
{
    return S_ISREG(entry->mode) && entry->same_as == NULL;
}

static pd_status check_wanted(const pd_intake *intake, pd_error *err)
{
    return intake->is_abandoned ? pd_error_set(err, PD_ERR_CANCELLED, "cancelled") : PD_OK;
}

static pd_status read_if_wanted(void *context, void *data, size_t room, size_t *length,
                                pd_error *err)
{
    const pd_intake *intake = context;
    PD_TRY(check_wanted(intake, err));
    return pd_source_read(intake->content, data, room, length, err);
}

static pd_status store(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    pd_intake *intake = context;
    PD_TRY(check_wanted(intake, err));
    if (has_content(entry)) {
        pd_oid id;
        intake->content = content;
        PD_TRY(pd_objects_write_blob(intake->objects, (pd_source){read_if_wanted, intake},
                                     entry->size, &id, err));
        (void)pd_oid_set_add(&intake->stored, id);
    }
    return PD_OK;
}

/* What it fails to store is read back, and a lasting fault is met there. */
static void *store_all(void *context)
{
    pd_intake *intake = context;
    pd_error met_again;
    PD_AUTO(pd_fd) root = -1;
    pd_walk_options options = {pd_select_paths(&intake->paths), .wait = intake->wait};
    if (pd_folder_open(AT_FDCWD, intake->folder, &root, &met_again) == PD_OK) {
        (void)pd_walk_feed(root, &options, (pd_entry_sink){store, intake}, &met_again);
    }
    return NULL;
}

pd_intake *pd_intake_begin(const char *folder, pd_strings *paths, pd_objects *objects, bool packs,
                           pd_wait wait)
{
    pd_intake *intake = pd_alloc(sizeof *intake);
    intake->folder = pd_strdup(folder);
    intake->paths = *paths;
    *paths = (pd_strings){0};
    pd_strings_sort(&intake->paths);
    intake->objects = objects;
    intake->wait = wait;
    if (packs) {
        pd_objects_begin_pack(objects);
    }
    pd_error no_thread;
    intake->has_thread = pd_thread_start(&intake->thread, store_all, intake, &no_thread) == PD_OK;
    return intake;
}

static void join(pd_intake *intake)
{
    if (intake->has_thread) {
        pthread_join(intake->thread, NULL);
        intake->has_thread = false;
    }
}

void pd_intake_free(pd_intake *intake)
{
    if (intake != NULL) {
        intake->is_abandoned = true;
        join(intake);
        pd_listing_cleanup(&intake->sent);
        pd_oid_set_cleanup(&intake->stored);
        pd_strings_cleanup(&intake->paths);
        free(intake->folder);
        free(intake);
    }
}

typedef struct hashing {
    pd_source content;
    pd_sha1 *sha1;
} hashing;

static pd_status read_and_hash(void *context, void *data, size_t room, size_t *length,
                               pd_error *err)
{
    const hashing *h = context;
    PD_TRY(pd_source_read(h->content, data, room, length, err));
    pd_sha1_add(h->sha1, data, *length);
    return PD_OK;
}

static pd_status pass(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    pd_intake *intake = context;
    PD_AUTO(pd_sha1) *sha1 = pd_sha1_new();
    (void)pd_object_id_begin(sha1, "blob", entry->size);
    PD_TRY(pd_entry_put(intake->sink, entry, (pd_source){read_and_hash, &(hashing){content, sha1}},
                        err));
    if (!S_ISDIR(entry->mode)) {
        pd_listing *sent = &intake->sent;
        sent->files = pd_grow(sent->files, sent->count, sizeof *sent->files);
        sent->files[sent->count++] = (pd_file){pd_strdup(entry->path),
                                               {.mode = entry->mode, .size = entry->size},
                                               pd_sha1_finish(sha1),
                                               has_content(entry)};
    }
    return PD_OK;
}

static pd_status feed(void *context, pd_entry_sink sink, pd_error *err)
{
    pd_intake *intake = context;
    intake->sink = sink;
    return pd_entry_feed(intake->tree, (pd_entry_sink){pass, intake}, err);
}

pd_entry_source pd_intake_source(pd_intake *intake, pd_entry_source tree)
{
    intake->tree = tree;
    return (pd_entry_source){feed, intake};
}

/* On a file system that takes two names for one, such as `A` and `a`, one of them is missing, and
 * the other may hold either's bytes. */
static bool has_all_arrived(const pd_listing *sent, const pd_listing *listing)
{
    for (size_t i = 0; i < sent->count; i++) {
        const pd_file *file = &sent->files[i];
        const pd_file *found = pd_listing_find(listing, file->path);
        if (found == NULL || (found->stamp.mode & S_IFMT) != (file->stamp.mode & S_IFMT) ||
            (file->has_id && found->stamp.size != file->stamp.size)) {
            return false;
        }
    }
    return true;
}

pd_status pd_intake_finish(pd_intake *intake, pd_listing *listing, pd_error *err)
{
    join(intake);
    PD_TRY(pd_objects_end_pack(intake->objects, err));
    const pd_listing *sent = &intake->sent;
    size_t count = has_all_arrived(sent, listing) ? sent->count : 0;
    for (size_t i = 0; i < count; i++) {
        const pd_file *file = &sent->files[i];
        pd_file *found = pd_listing_find(listing, file->path);
        found->id = file->id;
        found->has_id = file->has_id && pd_oid_set_has(&intake->stored, file->id);
    }
    return PD_OK;
}
