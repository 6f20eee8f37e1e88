// Keeps draft tokens from costing more than a hundredth of the time. What a wrong draft costs depends on the device,
// the model and the length of the text, so it is measured: each draft's time is set against that of plain steps.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zero is ready for use.
typedef struct draft_budget {
    double balance; // in plain steps: what drafts have saved, and their share of the time

    uint64_t sequence; // the one that is being timed; 0 is none
    uint32_t known;    // its length, when tokens last came
    double noted_at;
    double plain_seconds, plain_tokens; // recent ones count most
    uint32_t unsettled;                 // so many of the next arrivals may be late or early because of a draft
    bool holding_back;                  // the steps wait for a draft, which is then made whatever the wait has cost
} draft_budget;

// Tokens have arrived, and the sequence has `known` in all. It is 0 if several share the steps.
void draft_budget_note(draft_budget *budget, uint64_t sequence, uint32_t known, double now);
// The fewest tokens that must match for a draft to be worth the risk. 0 when none is.
uint32_t draft_budget_match(const draft_budget *budget, uint64_t sequence);
// A draft was queued, or the steps were held back for one. Otherwise so many run `ahead`.
void draft_budget_spend(draft_budget *budget, uint32_t ahead);
