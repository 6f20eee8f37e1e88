// The inside of a grammar.
#pragma once

#include "grammar/automaton.h"
#include "grammar/interner.h"

enum { MAX_MEMBERS = 1024 };

typedef enum rule_kind {
    RULE_CHOICE,
    RULE_SEQUENCE,
    RULE_REPEAT,
    RULE_MEMBERS, // each part at most once, in any order
    RULE_WORDS,   // one of some byte strings
    RULE_TEXT,
    RULE_TOKEN,
} rule_kind;

// The parts of RULE_MEMBERS: what goes before the first member, before the others and after the last; a member that
// may come any number of times once the required ones are written; then the required members, and the optional ones.
enum { MEMBERS_OPEN, MEMBERS_BETWEEN, MEMBERS_CLOSE, MEMBERS_EXTRA, MEMBERS_FIRST };

typedef struct rule {
    rule_kind kind;
    bool alive;           // something matches it. Matchers enter no other rule, and so meet no dead end
    uint8_t quoting;      // of a text
    bool key;             // it is, or has as a part, a text that differs each time within one RULE_MEMBERS
    bool scarce;          // such a text has so few values that a reply may use them up
    uint32_t count;       // of parts or words
    uint32_t least, most; // repeats, members or characters
    uint32_t required;    // members
    union {
        const grammar_rule *parts;
        const span *words; // sorted
        const automaton *automaton;
        int32_t token;
    };
} rule;

struct grammar {
    const gnl_tokenizer *tokenizer;
    arena memory;
    rule *rules;
    size_t count, capacity;
    interner texts; // from what describes a text to its rule
    uint64_t work;
    uint64_t refunded; // work on attempts that were taken back
    json_t *skipped;   // see grammar_skipped
    gnl_error failure; // the first
    grammar_rule reply;
};

// Counts work against the grammar's limit. A step is a few nanoseconds. False after any failure.
bool grammar_spend(grammar *g, uint64_t steps);
// Returns `ok`, and notes that memory ran out if it is false.
bool grammar_has_memory(grammar *g, bool ok);
// NULL after any failure.
void *grammar_alloc(grammar *g, size_t count, size_t size);

// What `added` points to must be in the grammar's memory.
grammar_rule rule_add(grammar *g, rule added);
// Sorts and keeps `words`, which are in the grammar's memory.
grammar_rule rule_words(grammar *g, span *words, size_t count);
grammar_rule rule_text(grammar *g, const text_desc *desc);
// The same as the key of an extra member, which has it within sequences and choices only. It has one spelling.
grammar_rule rule_key(grammar *g, text_desc *desc);
// Takes back the rules from `first` on and any failure, and up to a limit, the work since it stood at `work`.
void rules_take_back(grammar *g, grammar_rule first, uint64_t work);
// Finds which of the rules from `first` on are alive, when they refer to later ones.
void rules_settle(grammar *g, grammar_rule first);

// As memcmp, with a prefix first.
int span_compare(const void *left, const void *right);
