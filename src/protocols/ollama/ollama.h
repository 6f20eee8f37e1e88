// Ollama's routes.
#pragma once

#include "protocols/protocol.h"

// The release of Ollama whose API these follow. Clients ask for it to learn what they may send.
#define OLLAMA_API_VERSION "0.13.5"
