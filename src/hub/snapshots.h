// The cached revisions that main has left behind.
#pragma once

#include "hub/job.h"

// Their commits, the latest first, up to a NULL. It lasts as long as the job. A snapshot that a ref points to is not
// among them: it is main's own, or another branch's, which is another model.
const char *const *older_snapshots(hub_job *job);
