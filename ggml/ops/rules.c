#include "translator.h"

extern const translation_rule copy_rules[], elementwise_rules[], product_rules[], row_rules[], window_rules[],
    attention_rules[], layout_rules[], scan_rules[], gradient_rules[];

const translation_rule *const translation_rules[] = {
    copy_rules,      elementwise_rules, product_rules, row_rules,      window_rules,
    attention_rules, layout_rules,      scan_rules,    gradient_rules, NULL};
