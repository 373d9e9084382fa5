/* Holds a task to a server's walls. Its paths and its lists of hosts are held where they are read.
 */
#include <string.h>

#include "base/image_name.h"
#include "tasks/reading.h"

static void refuse_unless(pd_status status, const pd_input *in, const pd_error *err)
{
    if (status != PD_OK) {
        pd_refuse(in, "%.*s", (int)strcspn(err->message, "\n"), err->message);
    }
}

const char *pd_stand_in_image(const pd_walls *walls)
{
    pd_error err;
    if (pd_walls_check_backend(walls, "local", &err) == PD_OK ||
        pd_walls_check_backend(walls, pd_walls_image_backend(walls), &err) != PD_OK) {
        return NULL;
    }
    for (size_t i = 0; i < walls->images.count; i++) {
        PD_AUTO(pd_image_name) name = {0};
        if (pd_image_name_parse(walls->images.items[i], &name, &err) == PD_OK) {
            return walls->images.items[i];
        }
    }
    return NULL;
}

static void keep_image(const pd_input *root, pd_task *task)
{
    pd_error err;
    pd_input image = pd_input_member(root, "image");
    pd_input sandbox = pd_input_member(root, "sandbox");
    pd_input backend = pd_input_member(&sandbox, "backend");
    if (task->sandbox.backend == NULL) {
        return;
    }
    refuse_unless(pd_walls_check_backend(task->walls, task->sandbox.backend, &err), &backend, &err);
    if (task->sandbox.has_stand_in && task->image.name == NULL) {
        task->image.name = pd_strdup(pd_stand_in_image(task->walls));
    }
    const char *helper = pd_task_command_backend(task);
    if (strcmp(helper, task->sandbox.backend) != 0 &&
        pd_walls_check_backend(task->walls, helper, &err) != PD_OK) {
        refuse_unless(pd_error_wrap(&err, "its commands need another sandbox"), &backend, &err);
    }
    if (task->image.name != NULL) {
        refuse_unless(pd_walls_check_image(task->walls, task->image.name, &err), &image, &err);
    } else if (task->image.build != NULL) {
        refuse_unless(pd_walls_check_build(task->walls, &err), &image, &err);
    }
}

/* One at a time, so that each mistake has its place. */
static pd_limits settle(const pd_input *sandbox, const char *key, pd_limits limit)
{
    pd_error err;
    pd_input in = pd_input_member(sandbox, key);
    refuse_unless(pd_walls_settle_limits(in.decoder->walls, &limit, &err), &in, &err);
    return limit;
}

static void keep_limits(const pd_input *in, pd_task_sandbox *sandbox)
{
    pd_limits asked = {sandbox->memory_bytes, sandbox->cpus, sandbox->pids, sandbox->disk_bytes};
    sandbox->memory_bytes =
        settle(in, "memory", (pd_limits){.memory_bytes = asked.memory_bytes}).memory_bytes;
    sandbox->cpus = settle(in, "cpus", (pd_limits){.cpus = asked.cpus}).cpus;
    sandbox->pids = settle(in, "pids", (pd_limits){.pids = asked.pids}).pids;
    sandbox->disk_bytes =
        settle(in, "disk", (pd_limits){.disk_bytes = asked.disk_bytes}).disk_bytes;
    sandbox->asked_limits = asked;
}

static void keep_closed(const pd_input *network, const char *phase, const pd_task_reach *reach)
{
    pd_error err;
    pd_input in = network->node->kind == PD_NODE_MAP ? pd_input_member(network, phase) : *network;
    if (reach->kind == PD_TASK_NETWORK_OPEN) {
        refuse_unless(pd_walls_check_open_network(in.decoder->walls, &err), &in, &err);
    }
}

static void narrow_setup(const pd_walls *walls, pd_task_sandbox *sandbox)
{
    pd_task_reach *reach = &sandbox->setup_network;
    for (size_t i = 0; i < walls->hosts.count; i++) {
        pd_error err;
        pd_allowance allowance;
        if (pd_allowance_parse(walls->hosts.items[i], &allowance, &err) == PD_OK) {
            pd_strings_adopt(&reach->hosts, pd_allowance_format(&allowance));
        }
    }
    pd_strings_sort_unique(&reach->hosts);
    reach->kind = reach->hosts.count > 0 ? PD_TASK_NETWORK_LISTED : PD_TASK_NETWORK_NONE;
    sandbox->setup_was_narrowed = true;
}

/* A stored task spells its defaults out. */
static void keep_network(const pd_input *in, pd_task_sandbox *sandbox)
{
    const pd_walls *walls = in->decoder->walls;
    pd_input network = pd_input_member(in, "network");
    bool is_default = in->decoder->stored || !pd_is_set(in->node, "network") ||
                      (network.node->kind == PD_NODE_MAP && !pd_is_set(network.node, "setup"));
    if (is_default && !walls->open_network && sandbox->setup_network.kind == PD_TASK_NETWORK_OPEN) {
        narrow_setup(walls, sandbox);
    }
    keep_closed(&network, "setup", &sandbox->setup_network);
    keep_closed(&network, "agent", &sandbox->agent_network);
    keep_closed(&network, "test", &sandbox->test_network);
}

void pd_task_keep_within(const pd_input *root, pd_task *task)
{
    pd_input sandbox = pd_input_member(root, "sandbox");
    keep_image(root, task);
    /* A row may have borrowed it, settled, from another. */
    if (!task->sandbox.is_walled) {
        keep_limits(&sandbox, &task->sandbox);
        keep_network(&sandbox, &task->sandbox);
        task->sandbox.is_walled = true;
    }
}

pd_task_sandbox pd_sandbox_as_asked(const pd_task_sandbox *sandbox)
{
    pd_task_sandbox asked = *sandbox;
    if (sandbox->is_walled) {
        asked.memory_bytes = sandbox->asked_limits.memory_bytes;
        asked.cpus = sandbox->asked_limits.cpus;
        asked.pids = sandbox->asked_limits.pids;
        asked.disk_bytes = sandbox->asked_limits.disk_bytes;
    }
    if (sandbox->setup_was_narrowed) {
        asked.setup_network = (pd_task_reach){PD_TASK_NETWORK_OPEN};
    }
    return asked;
}
