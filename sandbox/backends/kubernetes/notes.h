/* What took pods to find out about a namespace, kept in the cache for later runs. A note that is
 * missing or cannot be written only costs those pods again. */
#ifndef PD_KUBERNETES_NOTES_H
#define PD_KUBERNETES_NOTES_H

#include "sandbox/backends/kubernetes/cluster.h"

/* NULL if there is none. The caller owns it. */
json_t *pd_kube_note_read(const pd_cluster *cluster, const char *topic);
void pd_kube_note_write(const pd_cluster *cluster, const char *topic, const json_t *note);

/* Marks what a note says as true now. It is then fresh for an hour, unless the clock is set back.
 */
void pd_kube_note_stamp(json_t *note);
bool pd_kube_note_is_fresh(const json_t *note); /* takes NULL */

void pd_kube_notes_sweep(const pd_cluster *cluster, const pd_sweep *sweep);

#endif
