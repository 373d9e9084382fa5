/* Reading a result back as it stood before its test; declared in result.h. A run's store may come
 * from anywhere, so nothing in it is taken on trust. */
#include "runner/trial/result.h"

#include <stdio.h>
#include <string.h>

static pd_status damaged(pd_error *err)
{
    return pd_error_set(err, PD_ERR_INVALID, "the run's record of this trial is damaged");
}

/* An id that is not all hex digits is none, since it may become a file's name. */
static void read_id(const json_t *object, const char *key, char *out, size_t bytes)
{
    const char *text = pd_json_get_text(object, key);
    (void)snprintf(out, bytes, "%s", pd_is_hex(text, bytes - 1) ? text : "");
}

pd_status pd_result_restore(pd_result *result, json_t *checkpoint, pd_error *err)
{
    const char *started = pd_json_get_text(checkpoint, "started");
    struct tm utc = {0};
    if (!pd_trial_status_parse(pd_json_get_text(checkpoint, "status"), &result->status) ||
        started == NULL || strptime(started, "%Y-%m-%dT%H:%M:%SZ", &utc) == NULL ||
        !json_is_object(json_object_get(checkpoint, "diff"))) {
        return damaged(err);
    }
    result->checkpoint = json_incref(checkpoint);
    result->started = timegm(&utc);
    const json_t *code = json_object_get(checkpoint, "exit_code");
    result->exit_code = json_is_integer(code) ? (int)json_integer_value(code) : PD_NO_EXIT_CODE;
    pd_json_get_texts(checkpoint, "warnings", &result->warnings);
    result->diff = json_incref(json_object_get(checkpoint, "diff"));
    result->references = json_incref(json_object_get(checkpoint, "references"));
    result->usage = pd_bill_from_json(json_object_get(checkpoint, "usage"));
    json_t *denials = json_object_get(checkpoint, "denials");
    result->denials = json_is_object(denials) ? json_incref(denials) : NULL;
    result->may_have_leaked = json_is_false(json_object_get(checkpoint, "network_enforced"));
    result->backend = pd_json_get_text(checkpoint, "backend");
    result->image_id = pd_json_get_text(checkpoint, "image_id");

    const json_t *prepared = json_object_get(checkpoint, "prepared");
    read_id(prepared, "key", result->prepared_key.hex, sizeof result->prepared_key.hex);
    read_id(prepared, "tree", result->prepared_tree.hex, sizeof result->prepared_tree.hex);
    result->was_cached = json_is_true(json_object_get(prepared, "cached"));
    const json_t *timing = json_object_get(checkpoint, "timing_ms");
    for (pd_phase phase = 0; phase < PD_PHASE_TEST; phase++) {
        result->timing_ms[phase] =
            json_integer_value(json_object_get(timing, pd_phase_name(phase)));
    }
    return PD_OK;
}

pd_status pd_result_read_delta(const pd_result *result, pd_objects *objects, pd_wait wait,
                               pd_delta *out, pd_error *err)
{
    const char *old_tree = pd_json_get_text(result->diff, "old_tree");
    const char *new_tree = pd_json_get_text(result->diff, "new_tree");
    if (old_tree == NULL || new_tree == NULL || !pd_oid_parse(old_tree, &out->old_tree) ||
        !pd_oid_parse(new_tree, &out->new_tree)) {
        return damaged(err);
    }
    /* The same trees give the same changes, so the test meets just what it would have at first. */
    pd_status status = pd_patch_write(objects, out->old_tree, out->new_tree, (pd_sink){0}, wait,
                                      &out->changes, err);
    if (status == PD_ERR_NOT_FOUND) {
        return pd_error_hint(err, "the run's .paddock/objects lacks part of this tree; if the run "
                                  "is a copy, make it again");
    }
    return status;
}
