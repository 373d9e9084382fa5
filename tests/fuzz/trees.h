/* A tree with links that lead out of it, and the folder that they lead to. Paths are as for
 * fuzz_write, and of one name. */
#ifndef PD_TESTS_FUZZ_TREES_H
#define PD_TESTS_FUZZ_TREES_H

#include "base/buffer.h"

#define FUZZ_SECRET "SECRET" /* in the names and the content of what is outside */

/* One of a few, so that no input can name a place beyond fuzz_folder. */
const char *fuzz_link_target(size_t choice);

/* Makes it afresh. */
void fuzz_plant(const char *path);

/* Check that nothing has changed: of that tree, and of the folder outside. */
void fuzz_check_as_planted(const char *path);
void fuzz_check_outside(void);

#endif
