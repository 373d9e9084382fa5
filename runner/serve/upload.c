#include "runner/serve/upload.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "base/fs.h"
#include "base/sync.h"
#include "base/units.h"
#include "runner/tenant/footprint.h"
#include "sandbox/copy/folder.h"
#include "sandbox/copy/tar.h"

#define TASK_MAX_BYTES PD_MIB

typedef struct unpacking {
    const pd_upload *upload;
    const char *folder;
    pd_error body_failure; /* which is not the tar's fault */

    unsigned char *chunk;
    z_stream zlib; /* its input is what is left of `chunk`, gzipped or not */
    bool is_gzip;
    bool is_in_member;
    uint64_t tar_bytes;

    pd_entry_sink writer;
    pd_footprint footprint;
    pd_sync sync;
} unpacking;

static void unpacking_cleanup(unpacking *u)
{
    if (u->is_gzip) {
        inflateEnd(&u->zlib);
    }
    free(u->chunk);
    pd_sync_cleanup(&u->sync);
}

static pd_status refuse_size(const unpacking *u, pd_error *err)
{
    PD_AUTO(char) *most = pd_format_size(u->upload->max_bytes);
    return pd_error_set(err, PD_ERR_LIMIT, "the upload unpacks to more than %s", most);
}

static pd_status refill(unpacking *u, pd_error *err)
{
    if (u->zlib.avail_in > 0) {
        return PD_OK;
    }
    size_t length = 0;
    if (pd_source_fill(u->upload->body, u->chunk, PD_CHUNK_BYTES, &length, err) != PD_OK) {
        u->body_failure = *err;
        return err->status;
    }
    u->zlib.next_in = u->chunk;
    u->zlib.avail_in = (uInt)length;
    return PD_OK;
}

/* It may give nothing though there is more. A gzip file may be several, one after another, and
 * bsdtar pads the last with zeros. */
static pd_status inflate_some(unpacking *u, void *data, size_t capacity, size_t *length,
                              pd_error *err)
{
    if (!u->is_in_member && u->zlib.next_in[0] == 0) {
        u->zlib.next_in++;
        u->zlib.avail_in--;
        return PD_OK;
    }
    if (!u->is_in_member) {
        inflateReset(&u->zlib);
    }
    u->zlib.next_out = data;
    u->zlib.avail_out = (uInt)capacity;
    int code = inflate(&u->zlib, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END) {
        return pd_error_set(err, PD_ERR_INVALID, "bad gzip stream: %s",
                            u->zlib.msg != NULL ? u->zlib.msg : "cut short");
    }
    u->is_in_member = code == Z_OK;
    *length = capacity - u->zlib.avail_out;
    return PD_OK;
}

static pd_status read_tar(void *context, void *data, size_t capacity, size_t *length, pd_error *err)
{
    unpacking *u = context;
    capacity = PD_MIN(capacity, PD_CHUNK_BYTES);
    for (*length = 0; *length == 0;) {
        PD_TRY(pd_wait_check(u->upload->wait, err));
        PD_TRY(refill(u, err));
        if (u->zlib.avail_in == 0 && !u->is_in_member) {
            return PD_OK;
        }
        if (u->is_gzip) {
            PD_TRY(inflate_some(u, data, capacity, length, err));
        } else {
            *length = PD_MIN(capacity, u->zlib.avail_in);
            memcpy(data, u->zlib.next_in, *length);
            u->zlib.next_in += *length;
            u->zlib.avail_in -= (uInt)*length;
        }
    }
    u->tar_bytes += *length;
    return u->tar_bytes <= u->upload->max_bytes ? PD_OK : refuse_size(u, err);
}

static pd_status charge(unpacking *u, const pd_entry *entry, pd_error *err)
{
    uint64_t bytes = pd_footprint_add(&u->footprint, entry);
    if (u->footprint.entries > PD_UPLOAD_MAX_ENTRIES) {
        return pd_error_set(err, PD_ERR_LIMIT, "the upload has more than %zu files and folders",
                            PD_UPLOAD_MAX_ENTRIES);
    }
    if (u->footprint.bytes > u->upload->max_bytes) {
        return refuse_size(u, err);
    }
    return u->upload->reserve(u->upload->context, bytes, err);
}

static pd_status put(void *context, const pd_entry *entry, pd_source content, pd_error *err)
{
    unpacking *u = context;
    if (entry->path[0] == '\0') {
        return PD_OK;
    }
    PD_TRY(charge(u, entry, err));
    pd_entry readable = *entry;
    readable.mode |= S_IRUSR | (S_ISDIR(entry->mode) ? S_IXUSR : 0);
    PD_TRY(pd_entry_put(u->writer, &readable, content, err));
    pd_sync_add(&u->sync, u->folder, entry->path);
    return PD_OK;
}

static pd_status feed_tar(void *context, pd_entry_sink writer, pd_error *err)
{
    unpacking *u = context;
    u->writer = writer;
    PD_TRY(refill(u, err));
    u->is_gzip = u->zlib.avail_in >= 2 && u->chunk[0] == 0x1f && u->chunk[1] == 0x8b;
    if (u->is_gzip && inflateInit2(&u->zlib, MAX_WBITS + 16) != Z_OK) {
        return pd_error_os(err, ENOMEM, "inflate");
    }
    return pd_entry_feed(pd_tar_source(&(pd_source){read_tar, u}), (pd_entry_sink){put, u}, err);
}

static pd_status feed_task(void *context, pd_entry_sink writer, pd_error *err)
{
    unpacking *u = context;
    u->writer = writer;
    PD_AUTO(pd_buffer) text = {.max_bytes = TASK_MAX_BYTES};
    if (pd_stream_copy(u->upload->body, pd_buffer_sink(&text), err) != PD_OK) {
        if (err->status == PD_ERR_LIMIT) {
            pd_error_hint(err, "send a larger task in a tar");
        }
        u->body_failure = *err;
        return err->status;
    }
    pd_entry entry = {PD_UPLOAD_TASK_FILE, S_IFREG | 0644, text.length, {.tv_nsec = UTIME_NOW}};
    return put(u, &entry, pd_span_source(&(pd_span){pd_buffer_text(&text), text.length}), err);
}

/* The folder is new and ours, so what cannot be written in it was badly named or linked. */
static bool is_fault_of_tar(const pd_error *err)
{
    static const int ours[] = {EIO, EMFILE, ENFILE, ENOMEM, EROFS, ENOSPC, EDQUOT};
    for (size_t i = 0; i < PD_COUNT(ours); i++) {
        if (err->os_error == ours[i]) {
            return false;
        }
    }
    return err->status != PD_ERR_LIMIT && err->status != PD_ERR_CANCELLED &&
           err->status != PD_ERR_TIMEOUT;
}

pd_status pd_upload_unpack(const pd_upload *upload, const char *folder, pd_error *err)
{
    PD_AUTO(unpacking) u = {upload, folder, .chunk = pd_alloc(PD_CHUNK_BYTES)};
    PD_AUTO(pd_fd) root = -1;
    PD_TRY(pd_folder_make(AT_FDCWD, folder, 0755, err));
    PD_TRY(pd_folder_open(AT_FDCWD, folder, &root, err));
    pd_entry_source tree = {upload->is_task ? feed_task : feed_tar, &u};
    if (pd_folder_write(root, ".", &(pd_folder_options){0}, tree, err) != PD_OK) {
        if (u.body_failure.status != PD_OK) {
            *err = u.body_failure;
            return pd_error_wrap(err, "read the body");
        }
        err->status = is_fault_of_tar(err) ? PD_ERR_INVALID : err->status;
        return err->status == PD_ERR_INVALID ? pd_error_wrap(err, "unpack the body") : err->status;
    }
    pd_sync_add(&u.sync, folder, "../..");
    return pd_sync_finish(&u.sync, err);
}
