// The shader template expander.
#include "base/numbers.h"
#include "support/gpu_rig.h"
#include "wgsl/template.h"

static bool expand(const char *source, text *out, gnl_error *error) {
    wgsl_values values = {0};
    wgsl_set(&values, "N", 3);
    wgsl_set_string(&values, "NAME", "w$0");
    wgsl_set_string(&values, "FILE", "ops/copy.wgsl");
    return wgsl_expand_source(out, "t.wgsl", source, &values, error);
}

static void expands_values_and_directives(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a$N ${N}b ${N * 2} ${NAME}_x", "a3 3b 6 w$0_x\n"},
        {"  a\r\n\r\n  // $UNKNOWN\r\nb", "  a\nb\n"},
        {"#if N == 2\na\n#elif N == 3\nb\n#elif N\nc\n#else\nd\n#end", "b\n"},
        {"#if !N\n#if 1\n$UNKNOWN\n#else\nb\n#end\n#else\nc\n#end", "c\n"},
        {"#for i in N\n#for j in i\n$i$j\n#end\n#end", "10\n20\n21\n"},
        {"#for i in 0\n${1 / i}\n#end\nz", "z\n"},
        {"#if 1\n#let N = N + 1\n$N\n#end\n$N", "4\n3\n"},
        {"#for i in 200\n#let M = i\n#if M == 199\n$M\n#end\n#end", "199\n"},
        {"#define at f($B, [$A * $N])\n$at(min(i, ${N + 1}), $at(x, y));", "f(f(y, [x * 3]), [min(i, 4) * 3]);\n"},
        {"${min(N, 2)} ${max(N, 2)} ${ceil_div(7, N)} ${log2(1)} ${log2(128)} ${1 << 40}", "2 3 3 0 7 1099511627776\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text out = {0};
        gnl_error error;
        assert_ok(expand(cases[i][0], &out, &error), error);
        assert_string_equal(text_string(&out), cases[i][1]);
        text_free(&out);
    }
}

static void names_the_faulty_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a\n$UNKNOWN", "t.wgsl, line 2: bad expression"},
        {"${N / 0}", "bad expression"},
        {"${N % 0}", "bad expression"},
        {"${N +}", "bad expression"},
        {"${(N}", "bad expression"},
        {"${NAME + 1}", "bad expression"},
        {"${sqrt(4)}", "bad expression"},
        {"#define f $A\n$f(1", "in parentheses"},
        {"#define f", "#define name body"},
        {"${N", "no closing brace"},
        {"#if 1\na", "#end is missing"},
        {"#for i in 2\n#else", "#end is missing"},
        {"#end", "no #if or #for is open"},
        {"#for i N\n#end", "#for name in count"},
        {"#let A 1", "#let name = expression"},
        {"#if 1\n#let A = 1\n#end\n$A", "line 4"},
        {"#undef A", "unknown directive"},
        {"#include absent.wgsl", "no shader template absent.wgsl"},
        {"#include $FILE", "ops/copy.wgsl, line 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text out = {0};
        gnl_error error;
        assert_refused(expand(cases[i][0], &out, &error), error, GNL_ERROR_ARGUMENT, cases[i][1]);
        text_free(&out);
    }
}

static void refuses_too_many_values(void **state) {
    (void)state;
    text source = {0}, out = {0};
    gnl_error error;
    for (int i = 0; i < WGSL_MAX_VALUES; i++)
        text_add(&source, "#let A = 1\n");
    assert_refused(expand(source.data, &out, &error), error, GNL_ERROR_LIMIT, "values");
    text_free(&source);
    text_free(&out);
}

static void assert_evaluates(const wgsl_values *values, const char *expression, int64_t expected) {
    int64_t result = 0;
    if (!wgsl_evaluate(values, span_of(expression), &result) || result != expected)
        fail_msg("%s gave %lld, not %lld", expression, (long long)result, (long long)expected);
}

#pragma GCC diagnostic ignored "-Wparentheses"
#define SAME_AS_C(expression) assert_evaluates(&values, #expression, expression)

static void expressions_agree_with_c(void **state) {
    (void)state;
    uint64_t random = 1;
    for (int round = 0; round < 200; round++) {
        int64_t a = random_below(&random, 4), b = 1 + random_below(&random, 4), c = random_below(&random, 40);
        wgsl_values values = {0};
        wgsl_set(&values, "a", a);
        wgsl_set(&values, "b", b);
        wgsl_set(&values, "c", c);
        SAME_AS_C(c - b - a);
        SAME_AS_C(c / b * a + c % b * 4);
        SAME_AS_C(b << 3 * a + 1);
        SAME_AS_C(c < b << a);
        SAME_AS_C(a || b > 2 && c >= 20);
        SAME_AS_C(a <= b == c > 9); // NOLINT(bugprone-chained-comparison): its precedence is the point
        SAME_AS_C(!a + !(c % b) != 1);
        SAME_AS_C((a - c) / b * (b + 1));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_values_and_directives),
        cmocka_unit_test(names_the_faulty_line),
        cmocka_unit_test(refuses_too_many_values),
        cmocka_unit_test(expressions_agree_with_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
