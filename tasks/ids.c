#include "tasks/ids.h"

#include <string.h>

#include "base/url_text.h"
#include "tasks/reading.h"

void pd_ids_claim(pd_ids *ids, const pd_task *task, const pd_node *root, pd_id_source source,
                  pd_mistakes *mistakes)
{
    if (task->id == NULL) {
        return;
    }
    /* ASCII is enough: all else is percent-encoded in a folder's name. */
    PD_AUTO(char) *key = pd_lower_case(task->id);
    ids->claims = ids->claims != NULL ? ids->claims : json_object();
    const char *other = pd_json_get_text(ids->claims, key);
    if (other == NULL) {
        PD_AUTO(char) *claim = source.line > 0
                                   ? pd_format("%s%s:%zu", task->id, source.file, source.line)
                                   : pd_format("%s%s", task->id, source.file);
        json_object_set_new_nocheck(ids->claims, key, json_string_nocheck(claim));
        return;
    }
    const pd_node *written = pd_node_get(root, "id");
    pd_mistakes_add(mistakes, written != NULL ? written->place : root->place,
                    "the id \"%.200s\" is also that of %s%s; give one of them another \"id\"",
                    task->id, other + strlen(key),
                    pd_starts_with(other, task->id) ? "" : PD_BUT_FOR_CASE);
}

void pd_ids_cleanup(pd_ids *ids)
{
    json_decref(ids->claims);
    *ids = (pd_ids){0};
}
