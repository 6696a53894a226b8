/* Where files are when nobody says. Callers free the results. */
#pragma once

#define PATH_SYSTEM_STATE "/var/lib/dnsmoat"

/* /var/lib/dnsmoat for root, else the XDG state folder; NULL for a user with no home. */
char *path_default_state(void);

/* The installed configuration file; NULL if there is none. */
char *path_default_configuration(void);

/* The folder of shipped rule files: the source tree's for a program not yet installed. */
char *path_presets(void);
