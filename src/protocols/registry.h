// Every protocol that a server offers.
#pragma once

#include "protocols/wire.h"

extern const protocol openai_protocol, responses_protocol, anthropic_protocol, ollama_protocol, cohere_protocol;

// Counts from 0 through all protocols. NULL past the last.
const endpoint *endpoint_at(uint32_t number);
uint32_t endpoint_number(const endpoint *known);
// NULL when there is none.
const endpoint *endpoint_find(const char *path);
// Whose errors a client of this path expects, even if nothing is there.
const protocol *protocol_of_path(const char *path);

// Clients are set up both with and without "/v1" in their base address, and some add it themselves.
const char *path_without_version(const char *path);
