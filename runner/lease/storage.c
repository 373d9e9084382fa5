/* A lease's part of its tenant's stored bytes. */
#include "base/path.h"
#include "base/units.h"
#include "runner/lease/parts.h"
#include "runner/prepare/garbage.h"
#include "runner/serve/upload.h"
#include "runner/tenant/usage.h"

/* Reserved ahead, so that few files cost a write to the database. */
#define STEP_BYTES (4 * PD_MIB)

static pd_holding holding_of(const pd_lease *lease)
{
    return (pd_holding){lease->tenant->id, lease->id, .transient = true};
}

pd_status pd_lease_visit_need_scratch(pd_lease_visit *visit, pd_error *err)
{
    return visit->scratch != NULL ? PD_OK
                                  : pd_host_scratch(visit->lease->host, &visit->scratch, err);
}

static pd_status reserve(const pd_lease_visit *visit, uint64_t bytes, pd_error *err)
{
    pd_lease *lease = visit->lease;
    PD_TRY(pd_storage_reserve(visit->leases->data, holding_of(lease), bytes,
                              visit->tenant->settings.stored_bytes, err));
    lease->reserved_bytes = bytes;
    return PD_OK;
}

/* With the storage lock held. */
static pd_status make_room(pd_lease_visit *visit, uint64_t bytes, pd_error *err)
{
    const pd_lease *lease = visit->lease;
    uint64_t quota_bytes = visit->tenant->settings.stored_bytes;
    if (quota_bytes != 0 && lease->kept_bytes + visit->held_bytes + bytes > quota_bytes) {
        PD_AUTO(char) *quota = pd_format_size(quota_bytes);
        bool is_build = lease->task == NULL;
        return pd_error_set(err, PD_ERR_LIMIT,
                            "%s passes your whole storage quota of %s; leave something out with %s",
                            is_build ? "the build's folder" : "with this sandbox's snapshots, it",
                            quota, is_build ? "a .dockerignore" : "`exclude`");
    }
    uint64_t needed_bytes = lease->stored_bytes + bytes;
    if (needed_bytes <= lease->reserved_bytes ||
        reserve(visit, needed_bytes + STEP_BYTES, err) == PD_OK) {
        return PD_OK;
    }
    pd_status status = reserve(visit, needed_bytes, err);
    visit->over_quota = status == PD_ERR_LIMIT;
    return status;
}

pd_status pd_lease_visit_store(pd_lease_visit *visit, uint64_t bytes, pd_error *err)
{
    pd_lease *lease = visit->lease;
    PD_TRY(pd_wait_check(visit->wait, err));
    pthread_mutex_lock(&lease->storage_lock);
    pd_status status = make_room(visit, bytes, err);
    if (status == PD_OK) {
        lease->stored_bytes += bytes;
        visit->held_bytes += bytes;
    }
    pthread_mutex_unlock(&lease->storage_lock);
    return status;
}

char *pd_leases_uploads(const pd_leases *leases)
{
    return pd_path_join(pd_data_path(leases->data), "uploads");
}

static pd_status store_upload(void *visit, uint64_t bytes, pd_error *err)
{
    return pd_lease_visit_store(visit, bytes, err);
}

pd_status pd_lease_visit_receive(pd_lease_visit *visit, const pd_lease_order *order, pd_error *err)
{
    pd_lease *lease = visit->lease;
    PD_TRY(pd_walls_check_build(&lease->walls, err));
    PD_AUTO(char) *uploads = pd_leases_uploads(visit->leases);
    PD_TRY(pd_scratch_new(uploads, &visit->scratch, err));
    lease->upload = pd_path_join(visit->scratch->path, "in");
    lease->walls.root = lease->upload;
    pd_upload upload = {order->upload, false,        order->max_upload_bytes,
                        visit->wait,   store_upload, visit};
    return pd_upload_unpack(&upload, lease->upload, err);
}

pd_status pd_lease_visit_check_cache(pd_lease_visit *visit, pd_error *err)
{
    const pd_settings *settings = &visit->tenant->settings;
    uint64_t beyond_bytes = pd_garbage_make_room(visit->lease->host, settings->cache_bytes);
    uint64_t stored_bytes = 0;
    PD_TRY(pd_storage_total(visit->leases->data, visit->tenant->id, &stored_bytes, err));
    if (beyond_bytes == 0 || settings->stored_bytes == 0 ||
        stored_bytes + beyond_bytes <= settings->stored_bytes) {
        return PD_OK;
    }
    visit->over_quota = true;
    PD_AUTO(char) *quota = pd_format_size(settings->stored_bytes);
    return pd_error_set(
        err, PD_ERR_LIMIT,
        "what is in use of your cache passes its quota, and yours of %s of storage; "
        "delete runs, or the sandboxes that have fetched from git",
        quota);
}

static void settle(pd_lease_visit *visit, bool keep)
{
    pd_lease *lease = visit->lease;
    if (visit->held_bytes == 0) {
        return;
    }
    pthread_mutex_lock(&lease->storage_lock);
    if (keep) {
        lease->kept_bytes += visit->held_bytes;
    } else {
        lease->stored_bytes -= visit->held_bytes;
    }
    visit->held_bytes = 0;
    pd_error stays_reserved;
    if (pd_storage_set(visit->leases->data, holding_of(lease), lease->stored_bytes,
                       &stays_reserved) == PD_OK) {
        lease->reserved_bytes = lease->stored_bytes;
    }
    pthread_mutex_unlock(&lease->storage_lock);
}

void pd_lease_visit_keep(pd_lease_visit *visit)
{
    settle(visit, true);
}

void pd_lease_visit_clear(pd_lease_visit *visit)
{
    pd_scratch_free(PD_TAKE(visit->scratch));
    settle(visit, false);
}

static pd_status put_counted(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    pd_counted_tree *counted = context;
    PD_TRY(pd_lease_visit_store(counted->visit, pd_footprint_add(&counted->footprint, entry), err));
    return pd_entry_put(counted->sink, entry, content, err);
}

static pd_status feed_counted(void *context, pd_entry_sink sink, pd_error *err)
{
    pd_counted_tree *counted = context;
    counted->sink = sink;
    return pd_entry_feed(counted->tree, (pd_entry_sink){put_counted, counted}, err);
}

pd_entry_source pd_counted_source(pd_counted_tree *counted)
{
    return (pd_entry_source){feed_counted, counted};
}
