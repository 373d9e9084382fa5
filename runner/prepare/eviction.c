/* Emptying the cache of prepared states: pd_cache_trim and pd_cache_sweep of cache.h. */
#include "runner/prepare/cache_parts.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/path.h"
#include "sandbox/carry/carried.h"

enum {
    SAVING_TIMEOUT_MS = 2000,
    SLACK_PARTS = 100,
    KEY_DIGITS = 64,
};

static bool is_carried(const pd_cache_entry *entry)
{
    const pd_backend *backend = pd_backend_named(entry->backend);
    return backend != NULL && backend->is_carried;
}

static pd_status remove_entry(pd_host *host, const pd_cache_entry *entry, bool whole, pd_error *err)
{
    if (whole && is_carried(entry)) {
        PD_TRY(pd_carried_remove(host, entry->backend, entry->saved, err));
    } else if (whole) {
        pd_engine *engine = NULL;
        PD_TRY(pd_host_engine(host, entry->backend, &engine, err));
        PD_TRY(engine->backend->forget(engine, entry->saved, pd_host_wait(host), err));
    }
    /* This first, so that an entry that is half removed is never taken for whole. */
    (void)unlinkat(entry->fd, PD_CACHE_STATE, 0);
    return pd_remove_tree(AT_FDCWD, entry->folder, err);
}

bool pd_cache_evict(pd_host *host, const char *name, const pd_sweep *sweep)
{
    PD_AUTO(pd_cache_entry) entry = PD_CACHE_ENTRY;
    if (!pd_cache_open_entry(host, name, &entry) || flock(entry.fd, LOCK_EX | LOCK_NB) != 0) {
        return false;
    }
    bool whole = pd_cache_read_entry(&entry);
    pd_swept item = {whole ? PD_SWEPT_PREPARED : PD_SWEPT_UNFINISHED, entry.folder,
                     whole ? entry.bytes : pd_disk_bytes(entry.folder)};
    pd_error err;
    pd_status status = sweep->dry_run ? PD_OK : remove_entry(host, &entry, whole, &err);
    pd_sweep_tell(sweep, item, status, &err);
    return status == PD_OK;
}

typedef struct candidate {
    char *name;
    uint64_t bytes;
    struct timespec used;
    bool idle;        /* nobody had it when it was listed */
    bool unwanted;    /* it goes whatever the total */
    bool unreachable; /* it stays whatever the total */
    bool gone;
} candidate;

typedef struct census {
    pd_host *host;
    const pd_strings *unreachable;
    candidate *all;
    size_t count;
    uint64_t total_bytes;
} census;

static void census_cleanup(census *c)
{
    for (size_t i = 0; i < c->count; i++) {
        free(c->all[i].name);
    }
    free(c->all);
}

static void count_entry(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    (void)sweep;
    census *c = context;
    PD_AUTO(pd_cache_entry) entry = PD_CACHE_ENTRY;
    if (!pd_cache_open_entry(c->host, item->name, &entry)) {
        return;
    }
    bool whole = pd_cache_read_entry(&entry);
    c->all = pd_grow(c->all, c->count, sizeof *c->all);
    c->all[c->count++] = (candidate){
        .name = pd_strdup(item->name),
        .bytes = entry.bytes,
        .used = item->info.st_mtim,
        .idle = flock(entry.fd, LOCK_EX | LOCK_NB) == 0,
        .unwanted = !whole,
        .unreachable =
            whole && !is_carried(&entry) && pd_strings_has(c->unreachable, entry.backend),
    };
    c->total_bytes += entry.bytes;
}

static void take_census(census *c, const pd_sweep *sweep)
{
    PD_AUTO(char) *path = pd_path_join(pd_host_folder(c->host), PD_CACHE_ENTRIES);
    pd_sweep_each(sweep, path, count_entry, c);
}

static int first_to_go(const void *left, const void *right)
{
    const candidate *a = left;
    const candidate *b = right;
    if (a->unwanted != b->unwanted) {
        return a->unwanted ? -1 : 1;
    }
    if (a->used.tv_sec != b->used.tv_sec) {
        return a->used.tv_sec < b->used.tv_sec ? -1 : 1;
    }
    return (a->used.tv_nsec > b->used.tv_nsec) - (a->used.tv_nsec < b->used.tv_nsec);
}

static void cull(census *c, const pd_sweep *sweep, uint64_t max_bytes)
{
    if (c->count > 0) {
        qsort(c->all, c->count, sizeof *c->all, first_to_go);
    }
    pd_error stopped;
    for (size_t i = 0; i < c->count && pd_wait_check(sweep->wait, &stopped) == PD_OK; i++) {
        candidate *one = &c->all[i];
        one->gone = (one->unwanted || c->total_bytes > max_bytes) && !one->unreachable &&
                    pd_cache_evict(c->host, one->name, sweep);
        c->total_bytes -= one->gone ? one->bytes : 0;
    }
}

/* A census reads every entry, so one after each preparation would be quadratic. */
typedef struct tally {
    uint64_t added_bytes; /* ever */
    uint64_t due_bytes;   /* the next census comes when `added_bytes` passes this */
    uint64_t max_bytes;   /* for which that was worked out */
} tally;

/* It is written back by its clean-up. One that cannot be read or kept is always due. */
typedef struct held_tally {
    int fd;
    tally values;
} held_tally;

static held_tally hold_tally(const pd_host *host)
{
    pd_error unkept;
    held_tally held = {.fd = -1};
    if (pd_cache_lock_file(host, "tally", LOCK_EX, pd_host_wait(host), &held.fd, &unkept) !=
            PD_OK ||
        pread(held.fd, &held.values, sizeof held.values, 0) != sizeof held.values) {
        held.values = (tally){0};
    }
    return held;
}

static void held_tally_cleanup(held_tally *held)
{
    pd_error unkept;
    if (held->fd >= 0) {
        (void)pd_write_all(held->fd, &held->values, sizeof held->values, &unkept);
    }
    pd_fd_cleanup(&held->fd);
}

void pd_cache_tally(const pd_host *host, uint64_t bytes)
{
    PD_AUTO(held_tally) held = hold_tally(host);
    held.values.added_bytes += bytes;
}

/* If a census is due, it is the caller's to take. */
static bool census_is_due(const pd_host *host, uint64_t max_bytes, uint64_t *added_bytes)
{
    PD_AUTO(held_tally) held = hold_tally(host);
    *added_bytes = held.values.added_bytes;
    if (held.values.max_bytes == max_bytes && *added_bytes < held.values.due_bytes) {
        return false;
    }
    held.values = (tally){*added_bytes, *added_bytes + max_bytes / SLACK_PARTS, max_bytes};
    return true;
}

uint64_t pd_cache_shrink(pd_host *host, uint64_t max_bytes)
{
    pd_sweep quietly = {.wait = pd_host_wait(host)};
    PD_AUTO(census) c = {host, &(pd_strings){0}};
    take_census(&c, &quietly);
    cull(&c, &quietly, max_bytes);
    return c.total_bytes;
}

void pd_cache_trim(pd_host *host, uint64_t max_bytes)
{
    uint64_t added_bytes = 0;
    if (!census_is_due(host, max_bytes, &added_bytes)) {
        return;
    }
    uint64_t total_bytes = pd_cache_shrink(host, max_bytes);
    uint64_t room_bytes = max_bytes - PD_MIN(total_bytes, max_bytes);
    PD_AUTO(held_tally) held = hold_tally(host);
    held.values.due_bytes = added_bytes + PD_MAX(room_bytes, total_bytes / SLACK_PARTS);
    held.values.max_bytes = max_bytes;
}

static int open_key(const pd_sweep_item *item)
{
    return strlen(item->name) == KEY_DIGITS
               ? openat(item->folder, item->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC)
               : -1;
}

static void add_label(const pd_sweep *sweep, const pd_sweep_item *item, void *labels)
{
    (void)sweep;
    PD_AUTO(pd_fd) fd = open_key(item);
    if (fd >= 0) {
        pd_strings_add(labels, pd_cache_read_label(fd).text);
    }
}

typedef struct key_rule {
    const pd_host *host;
    pd_strings evicted; /* sorted; in a dry run they are still there */
} key_rule;

static void sweep_key(const pd_sweep *sweep, const pd_sweep_item *item, void *context)
{
    const key_rule *rule = context;
    PD_AUTO(pd_fd) fd = open_key(item);
    struct stat info;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &info) != 0 ||
        info.st_nlink == 0) {
        return;
    }
    pd_cache_label label = pd_cache_read_label(fd);
    PD_AUTO(pd_cache_entry) entry = PD_CACHE_ENTRY;
    if (pd_strings_has_sorted(&rule->evicted, label.text) ||
        !pd_cache_open_entry(rule->host, label.text, &entry)) {
        pd_sweep_remove(sweep, PD_SWEPT_INDEX, item->path, NULL);
    }
}

void pd_cache_sweep(pd_host *host, const pd_sweep *sweep, uint64_t max_bytes,
                    const pd_strings *unreachable)
{
    /* Entries before keys: the maker of one that was idle had by then written its key, if ever. */
    PD_AUTO(census) c = {host, unreachable};
    take_census(&c, sweep);
    PD_AUTO(char) *keys = pd_path_join(pd_host_folder(host), PD_CACHE_KEYS);
    PD_AUTO(pd_strings) labels = {0};
    pd_sweep_each(sweep, keys, add_label, &labels);
    pd_strings_sort(&labels);
    for (size_t i = 0; i < c.count; i++) {
        candidate *one = &c.all[i];
        one->unwanted |= one->idle && (!pd_strings_has_sorted(&labels, one->name) ||
                                       pd_sweep_is_due(sweep, one->used));
    }
    cull(&c, sweep, max_bytes);

    PD_AUTO(pd_strings) evicted = {0};
    for (size_t i = 0; i < c.count; i++) {
        if (c.all[i].gone) {
            pd_strings_add(&evicted, c.all[i].name);
        }
    }
    pd_strings_sort(&evicted);
    pd_sweep_each(sweep, keys, sweep_key, &(key_rule){host, evicted});
}

/* An entry that cannot be read while a run uses it hides a state that must stay. */
static bool add_named_state(const pd_host *host, const char *name, pd_strings *out)
{
    PD_AUTO(pd_cache_entry) entry = PD_CACHE_ENTRY;
    struct stat info;
    if (!pd_cache_open_entry(host, name, &entry)) {
        return stat(entry.folder, &info) == 0 ? !S_ISDIR(info.st_mode) : errno == ENOENT;
    }
    if (!pd_cache_read_entry(&entry)) {
        return flock(entry.fd, LOCK_EX | LOCK_NB) == 0;
    }
    pd_strings_adopt(out, PD_TAKE(entry.saved));
    return true;
}

bool pd_cache_named_states(const pd_host *host, int *lock, pd_strings *out)
{
    pd_error err;
    pd_wait wait = pd_wait_within(pd_host_wait(host), SAVING_TIMEOUT_MS);
    if (pd_cache_lock_file(host, PD_CACHE_SAVING, LOCK_EX, wait, lock, &err) != PD_OK) {
        return false;
    }
    PD_AUTO(char) *path = pd_path_join(pd_host_folder(host), PD_CACHE_ENTRIES);
    PD_AUTO(pd_fd) folder = -1;
    PD_AUTO(pd_strings) names = {0};
    if (pd_folder_open(AT_FDCWD, path, &folder, &err) != PD_OK) {
        return err.status == PD_ERR_NOT_FOUND;
    }
    bool known = pd_folder_names(folder, SIZE_MAX, &names, &err) == PD_OK;
    for (size_t i = 0; i < names.count && known; i++) {
        known = add_named_state(host, names.items[i], out);
    }
    pd_strings_sort(out);
    return known;
}
