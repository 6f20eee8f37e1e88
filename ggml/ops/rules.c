#include "translator.h"

extern const translation_rule copy_rules[], elementwise_rules[];
extern const translation_rule product_rules[];

const translation_rule *const translation_rules[] = {
    copy_rules,
    elementwise_rules,
    product_rules,
    NULL,
};
