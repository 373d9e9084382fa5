/* Files of a few lines, such as the kernel's settings. */
#ifndef PD_BASE_SMALL_FILE_H
#define PD_BASE_SMALL_FILE_H

#include "base/fs.h"

/* The text of FOLDER/NAME less its last newline, or "" if it cannot be read. The caller frees it.
 */
char *pd_small_file_text(const char *folder, const char *name);

/* Whether FOLDER/NAME holds exactly the line `text`. */
bool pd_small_file_is(const char *folder, const char *name, const char *text);

/* Writes to a FOLDER/NAME that exists. */
pd_status pd_small_file_set(const char *folder, const char *name, const char *text, pd_error *err);

#endif
