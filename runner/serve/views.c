/* Finding a tenant's runs, and the lists of service.h. */
#include "runner/serve/parts.h"

#include <string.h>

#include "base/path.h"
#include "runner/store/paging.h"

/* A job may have a thousand agents, each with a row in its run. */
enum {
    PAGE_MAX_AGENTS = 10000
};

enum {
    MAX_SURVEYS = 2 /* of one tenant at a time */
};

pd_status pd_petition_record(pd_petition *petition, pd_run_record *out, pd_error *err)
{
    PD_TRY(pd_run_record_read(petition->service->parts.data, petition->tenant->id, petition->run,
                              out, err));
    if (out->id.text[0] == '\0') {
        return pd_object(petition, PD_OBJECT_MISSING, err, "you have no run \"%.60s\"",
                         petition->run);
    }
    return PD_OK;
}

pd_status pd_petition_output(pd_petition *petition, pd_output **out, pd_error *err)
{
    PD_AUTO(pd_run_record) record = {0};
    PD_TRY(pd_petition_record(petition, &record, err));
    PD_AUTO(char) *folder = pd_run_folder(petition->service, record.id.text, "out");
    pd_status status = pd_output_read(folder, out, err);
    /* It may have been deleted meanwhile. */
    PD_TRY(status != PD_OK ? pd_petition_record(petition, &record, err) : PD_OK);
    return status;
}

pd_status pd_service_seat_survey(pd_petition *petition, pd_seat *seat, pd_error *err)
{
    pd_desk *desk = pd_desk_of(petition->service, petition->tenant->id);
    return pd_seat_take(petition, &desk->surveys, MAX_SURVEYS, seat, err);
}

/* An execution's last record is written before its feed goes, and a cancel's while the feed is
 * there. So only a record that was read between two looks in vain is the whole truth. */
pd_status pd_petition_find(pd_petition *petition, pd_feed **feed, pd_run_record *record,
                           pd_error *err)
{
    pd_desk *desk = pd_desk_of(petition->service, petition->tenant->id);
    *feed = pd_desk_feed(petition->service, desk, petition->run);
    if (*feed == NULL) {
        PD_TRY(pd_petition_record(petition, record, err));
        *feed = pd_desk_feed(petition->service, desk, petition->run);
    }
    return PD_OK;
}

pd_status pd_service_get(pd_petition *petition, json_t **run, pd_error *err)
{
    PD_AUTO(pd_feed) *feed = NULL;
    PD_AUTO(pd_run_record) record = {0};
    PD_TRY(pd_petition_find(petition, &feed, &record, err));
    *run = feed != NULL ? pd_feed_view(feed) : pd_run_record_view(&record);
    return PD_OK;
}

void pd_run_page_cleanup(pd_run_page *listing)
{
    json_decref(PD_TAKE(listing->items));
}

static pd_status add_run(const pd_petition *petition, const pd_run_record *record,
                         pd_run_page *page, pd_error *err)
{
    if (record->state != PD_RECORD_QUEUED && !record->is_unsettled) {
        json_array_append_new(page->items, pd_run_record_view(record));
        return PD_OK;
    }
    pd_petition one = {petition->service, petition->tenant, record->id.text};
    json_t *run = NULL;
    pd_status status = pd_service_get(&one, &run, err);
    json_array_append_new(page->items, run);
    return one.objection == PD_OBJECT_MISSING ? PD_OK : status;
}

/* A query for each row, so that a long page keeps nobody from the database's reader. */
pd_status pd_service_list_runs(pd_petition *petition, pd_run_page *page, pd_error *err)
{
    page->items = json_array();
    size_t agents = 0;
    for (int64_t number = page->after > 0 ? page->after : INT64_MAX;;) {
        PD_AUTO(pd_run_record) record = {0};
        PD_TRY(pd_run_record_before(petition->service->parts.data, petition->tenant->id, number,
                                    &record, err));
        if (record.id.text[0] == '\0') {
            return PD_OK;
        }
        if (json_array_size(page->items) == page->limit || agents > PAGE_MAX_AGENTS) {
            page->next = number;
            return PD_OK;
        }
        PD_TRY(add_run(petition, &record, page, err));
        agents += json_array_size(json_object_get(record.progress, "agents"));
        number = record.number;
    }
}

pd_status pd_service_list_trials(pd_petition *petition, pd_run_page *page, pd_error *err)
{
    PD_AUTO(pd_output) *output = NULL;
    PD_TRY(pd_petition_output(petition, &output, err));
    pd_store *store = pd_output_store(output);
    PD_TRY(pd_store_page(store, PD_ORDER_PLANNED, page->after, page->limit, &page->items, err));
    int64_t last = page->after;
    for (size_t i = 0; i < json_array_size(page->items); i++) {
        json_t *trial = json_array_get(page->items, i);
        PD_AUTO(char) *folder = pd_output_trial_folder(
            output, pd_json_get_text(trial, "task"), pd_json_get_text(trial, "agent"),
            (unsigned)json_integer_value(json_object_get(trial, "epoch")));
        json_object_set_new(trial, "folder",
                            pd_json_text(pd_path_beneath(pd_output_folder(output), folder)));
        last = json_integer_value(json_object_get(trial, "number"));
        json_object_del(trial, "number");
    }
    PD_AUTO(json_t) *more = NULL;
    PD_TRY(pd_store_page(store, PD_ORDER_PLANNED, last, 1, &more, err));
    page->next = json_array_size(more) > 0 ? last : 0;
    return PD_OK;
}
