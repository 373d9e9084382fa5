#include "sandbox/git/hoard.h"

#include <git2.h>

#include "base/fs.h"
#include "base/path.h"
#include "sandbox/git/oid_set.h"
#include "sandbox/git/pack_file.h"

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
    *hoard = (pd_hoard){pd_path_join(store, "pack"), PD_PACK_FILE};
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
