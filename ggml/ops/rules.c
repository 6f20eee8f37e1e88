#include "translator.h"

extern const translation_rule product_rules[];

const translation_rule *const translation_rules[] = {
    product_rules,
    NULL,
};
