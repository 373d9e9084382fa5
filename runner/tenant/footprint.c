#include "runner/tenant/footprint.h"

#include <stdio.h>
#include <string.h>

#include "base/path.h"

#define BLOCK_BYTES (4 * PD_KIB)

/* One header of a tar can make hundreds. */
static size_t count_new_folders(const char *last_folder, const char *folder)
{
    size_t count = 0;
    for (PD_AUTO(char) *rest = pd_strdup(folder);
         rest[0] != '\0' && pd_path_beneath(rest, last_folder) == NULL; count++) {
        char *slash = strrchr(rest, '/');
        *(slash != NULL ? slash : rest) = '\0';
    }
    return count;
}

uint64_t pd_footprint_add(pd_footprint *footprint, const pd_entry *entry)
{
    PD_AUTO(char) *parent = pd_path_parent(entry->path);
    size_t entries = count_new_folders(footprint->last_folder, parent) + 1;
    uint64_t further_blocks = (PD_MAX(entry->size, (uint64_t)1) - 1) / BLOCK_BYTES;
    uint64_t bytes = (entries + further_blocks) * BLOCK_BYTES;
    (void)snprintf(footprint->last_folder, sizeof footprint->last_folder, "%s",
                   S_ISDIR(entry->mode) ? entry->path : parent);
    footprint->entries += entries;
    footprint->bytes += bytes;
    return bytes;
}
