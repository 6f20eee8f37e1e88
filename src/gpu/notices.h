// Telling the user which adapter is in use, and what is slow about it.
#pragma once

#include "gunnel/device.h"

// Logs the adapter's name, and warns of the notices that cost more than a little speed.
void notices_log(const gnl_logger *log, const gnl_adapter *adapter);
