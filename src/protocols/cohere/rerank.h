// Cohere's rerank request and reply, which Jina, vLLM and llama.cpp speak too.
#pragma once

#include "protocols/protocol.h"

extern const codec cohere_rerank;
