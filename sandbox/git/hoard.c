#include "sandbox/git/hoard.h"

#include <errno.h>
#include <git2.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "sandbox/git/oid_set.h"
#include "sandbox/git/pack_file.h"

#define FOLDER "pack"
#define STEM "pack-hoard"

struct pd_hoard {
    char *folder;
    pd_pack_file pack; /* opened with the first blob */
    pd_oid_set ids;
    pd_pack_entry *entries; /* one for each of those */
    pd_error failure;
};

pd_hoard *pd_hoard_new(const char *store)
{
    pd_hoard *hoard = pd_alloc(sizeof *hoard);
    *hoard = (pd_hoard){pd_path_join(store, FOLDER), PD_PACK_FILE};
    return hoard;
}

void pd_hoard_free(pd_hoard *hoard)
{
    if (hoard != NULL) {
        pd_pack_file_cleanup(&hoard->pack);
        pd_oid_set_cleanup(&hoard->ids);
        free(hoard->entries);
        free(hoard->folder);
        free(hoard);
    }
}

static pd_status append(pd_hoard *hoard, pd_oid id, pd_span content, pd_squeezer *squeezer,
                        pd_error *err)
{
    pd_pack_file *pack = &hoard->pack;
    size_t count = hoard->ids.count;
    if (count == 0) {
        PD_TRY(pd_folder_make(AT_FDCWD, hoard->folder, 0777, err));
        PD_TRY(pd_pack_file_open(pack, hoard->folder, STEM ".pack", err));
        PD_TRY(pd_pack_file_begin_pack(pack, 0, err));
    }
    uint64_t offset = pack->size;
    pack->crc = 0;
    PD_TRY(pd_pack_file_begin_entry(pack, GIT_OBJECT_BLOB, content.length, err));
    PD_TRY(pd_squeeze_whole(squeezer, content, (pd_sink){pd_pack_file_add, pack}, err));
    hoard->entries = pd_grow(hoard->entries, count, sizeof *hoard->entries);
    hoard->entries[count] = (pd_pack_entry){offset, pack->crc, id};
    (void)pd_oid_set_add(&hoard->ids, id);
    return PD_OK;
}

static pd_status check_sound(const pd_hoard *hoard, pd_error *err)
{
    if (hoard->failure.status != PD_OK) {
        *err = hoard->failure;
    }
    return hoard->failure.status;
}

pd_status pd_hoard_add(pd_hoard *hoard, pd_oid id, pd_span content, pd_squeezer *squeezer,
                       pd_error *err)
{
    PD_TRY(check_sound(hoard, err));
    if (!pd_oid_set_has(&hoard->ids, id) && append(hoard, id, content, squeezer, err) != PD_OK) {
        hoard->failure = *err;
    }
    return hoard->failure.status;
}

/* Readers find a pack by its index, so that comes last. */
pd_status pd_hoard_finish(pd_hoard *hoard, pd_strings *packs, pd_error *err)
{
    PD_TRY(check_sound(hoard, err));
    size_t count = hoard->ids.count;
    if (count == 0) {
        return PD_OK;
    }
    pd_oid checksum;
    PD_AUTO(pd_pack_file) index = PD_PACK_FILE;
    PD_TRY(pd_pack_file_recount(&hoard->pack, count, err));
    PD_TRY(pd_pack_file_seal(&hoard->pack, &checksum, err));
    PD_TRY(pd_pack_file_open(&index, hoard->folder, STEM ".idx", err));
    PD_TRY(pd_pack_file_index(&index, hoard->entries, count, checksum, err));
    pd_strings_adopt(packs, pd_path_join(hoard->folder, STEM ".pack"));
    return PD_OK;
}

static bool read_at(int fd, uint64_t offset, void *data, size_t length)
{
    return pread(fd, data, length, (off_t)offset) == (ssize_t)length;
}

/* A pack ends in its checksum, and its index in that one and its own. */
static bool open_checked(int store, const char *path, size_t from_end, int *fd, pd_oid *checksum)
{
    struct stat info;
    pd_error unusable;
    uint64_t back = from_end * sizeof *checksum;
    return pd_file_open(store, path, fd, &info, &unusable) == PD_OK &&
           (uint64_t)info.st_size >= back &&
           read_at(*fd, (uint64_t)info.st_size - back, checksum, sizeof *checksum);
}

bool pd_hoard_open_index(int store, int *index)
{
    *index = -1;
    if (faccessat(store, FOLDER, F_OK, 0) != 0) {
        return errno == ENOENT;
    }
    pd_oid own;
    pd_oid listed;
    PD_AUTO(pd_fd) pack = -1;
    PD_AUTO(pd_fd) list = -1;
    if (!open_checked(store, FOLDER "/" STEM ".pack", 1, &pack, &own) ||
        !open_checked(store, FOLDER "/" STEM ".idx", 2, &list, &listed) ||
        !pd_oid_equal(own, listed)) {
        return false;
    }
    *index = pd_fd_take(&list);
    return true;
}

/* How many ids start with a byte below `byte`, which may be 256. */
static uint64_t count_below(int index, size_t byte)
{
    char count[4];
    bool is_read = byte > 0 && read_at(index, PD_PACK_INDEX_IDS_AT - 4 * (257 - byte), count, 4);
    return is_read ? pd_number_get(count, sizeof count) : 0;
}

bool pd_hoard_index_has(int index, pd_oid id)
{
    if (index < 0) {
        return false;
    }
    uint64_t low = count_below(index, id.bytes[0]);
    for (uint64_t high = count_below(index, id.bytes[0] + 1U); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        pd_oid found;
        if (!read_at(index, PD_PACK_INDEX_IDS_AT + middle * sizeof found, &found, sizeof found)) {
            return false;
        }
        int order = memcmp(&found, &id, sizeof id);
        if (order == 0) {
            return true;
        }
        low = order < 0 ? middle + 1 : low;
        high = order < 0 ? high : middle;
    }
    return false;
}
