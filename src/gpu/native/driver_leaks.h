// Mesa's drivers leak a little as they load and compile. This keeps that out of LeakSanitizer's reports.
#pragma once

// Around calls that load drivers. They are unloaded before the report, so no suppression could name them.
void driver_leaks_begin(void);
void driver_leaks_end(void);
