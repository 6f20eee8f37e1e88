// The template language: results, provenance, errors and limits. tests/oracle compares far more with jinja2.
#include "base/numbers.h"
#include "jinja/jinja.h"
#include "support/fuzz.h"
#include "support/testing.h"

#include <stdlib.h>
#include <utf8proc.h>

static const char variables[] = "{\"u\": \" Ab,é \", \"n\": 7, \"d\": {\"k\": [1.5, \"v\\n\"]}, \"z\": \"§ §\"}";

static bool render_within(span source, uint32_t steps, flagged_text *output, gnl_error *error) {
    jinja_desc desc = {.source = source, .variables = json_loads(variables, 0, NULL), .max_steps = steps};
    desc.now = 1709211845; // 29 February 2024, 13:04:05
    bool rendered = jinja_render(&desc, output, error);
    json_decref(desc.variables);
    return rendered;
}

// In `expected`, untrusted runs are between « and ».
static void assert_renders(const char *source, const char *expected) {
    flagged_text output;
    gnl_error error;
    assert_ok(render_within(span_of(source), 0, &output, &error), error);
    text marked = {0};
    bool inside = false;
    for (size_t i = 0; i <= output.bytes.length; i++) {
        if (output.untrusted.data[i] != inside)
            text_add(&marked, (inside = !inside) ? "«" : "»");
        text_append(&marked, output.bytes.data + i, 1);
    }
    assert_string_equal(text_string(&marked), expected);
    text_free(&marked);
    flagged_text_free(&output);
}

static void assert_fails_within(const char *source, uint32_t steps, gnl_status status, const char *wanted) {
    flagged_text output;
    gnl_error error = {0};
    assert_false(render_within(span_of(source), steps, &output, &error));
    assert_null(output.bytes.data);
    if (error.status != status || !strstr(error.message, wanted))
        fail_msg("%.200s gave status %d: %s", source, error.status, error.message);
}

static void assert_fails(const char *source, gnl_status status, const char *wanted) {
    assert_fails_within(source, 0, status, wanted);
}

static const char *const features[][2] = {
    {"", ""},
    {"\xef\xbb\xbf  {% if 1 %}\r\n a {#- c #}\r\n{% endif %}\r\n{% raw %}{{{% endraw %}\r\n", " a{{"},
    {"{{ 7 // -2, 7 % -2, 2 ** 10, 1 / 4, 1e16, 0x1f, 1 < 2 < 2, 1 if none }}",
     "(-4, -1, 1024, 0.25, 1e+16, 31, False, Undefined)"},
    {"{{ [none, \"it's\", {'a': (1,)}] }} {{ {'é': [1.0]}|tojson(true, 1) }}",
     "[None, \"it's\", {'a': (1,)}] {\n \"\\u00e9\": [\n  1.0\n ]\n}"},
    {"{% set x = 0 %}{% for x in range(9) if x is odd %}{{ x }}{{ loop.length }}{% if x > 4 %}{% break %}{% endif %}"
     "{% endfor %}{{ x }}",
     "1434540"},
    {"{% macro f(k, t='.') %}{{ caller() if caller }}{{ f(k - 1) if k else t }}{% endmacro %}"
     "{% call f(3) %}c{% endcall %}{% with a = 1 %}{% filter upper %}ß{{ a }}{% endfilter %}{% endwith %}",
     "c.SS1"},
    {"{% for x in [1, [2]] recursive %}{{ loop(x) if x is iterable else loop.cycle(x) }}{{ loop.changed(x) }}"
     "{% endfor %}",
     "1True2TrueTrue"},
    {"{{ ['b', 'A', 'b']|unique|sort|map('upper')|reject('eq', 'C')|join('-') }} {{ '%03d' % 5 }} {{ 2.675|round(2) }}",
     "A-B 005 2.67"},
    {"{{ strftime_now('%a %d %b %Y, %B %-m, %j, %I:%M:%S %p') }}", "Thu 29 Feb 2024, February 2, 060, 01:04:05 PM"},
};

static const char *const provenance[][2] = {
    {"<{{ u }}>{{ '<' + u + '>' ~ n }}", "<« Ab,é »><« Ab,é »>«7»"},
    {"{% set s = '<' + u + '>' %}{{ s[:3] }}{{ s[-3:] }}{{ s[::-2] }}{{ s|list|join('.') }}",
     "<« Aé »>>«éb »<.« ».«A».«b».«,».«é».« ».>"},
    {"{{ ('x' + u|trim + 'y').split(',')|join('|') }}", "x«Ab»|«é»y"},
    {"{{ (u + 'b').replace('b', '<>') }}", "« A»<>«,é »<>"},
    {"{{ ('ß' + u)|upper }}{{ ('x' + u)|title }}{{ (u + 'X').lower() }}", "SS« AB,É »X« Ab,é  ab,é »x"},
    {"{{ {'t': d}|tojson }} {{ [d] }}", "{\"t\": «{\"k\": [1.5, \"v\\n\"]}»} [«{'k': [1.5, 'v\\n']}»]"},
    {"{% for k, v in d|dictsort %}<{{ k }}>{{ v[1]|indent(1, blank=true) }}{% endfor %}", "<«k»>«v\n» "},
    {"{{ '<%s|%d>' % (u, n) }}{{ '<{}>'.format(n + 1) }}{{ (n|string|int) * 2 }}", "<« Ab,é »|«7»><«8»>«14»"},
    {"{% macro f(a) %}<{{ a }}>{% endmacro %}{% set s %}{{ f(u)|e }}{% endset %}{{ s * 2 }}",
     "&lt;« Ab,é »&gt;&lt;« Ab,é »&gt;"},
};

static void test_features(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(features); i++)
        assert_renders(features[i][0], features[i][1]);
}

static void test_provenance(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(provenance); i++)
        assert_renders(provenance[i][0], provenance[i][1]);
}

static void test_errors_name_their_line(void **state) {
    (void)state;
    assert_fails("\n{{ raise_exception('No ' ~ n) }}", GNL_ERROR_ARGUMENT, "line 2: the template says \"No 7\"");
    assert_fails("{# \n #}{{ 'a\n' +\n d.nope.x }}", GNL_ERROR_ARGUMENT, "line 4: cannot look inside 'nope'");
    assert_fails("\r\n\r\n{% include 'x' %}", GNL_ERROR_UNSUPPORTED, "line 3: the tag 'include'");
    assert_fails("\n{{ u|wordwrap }}", GNL_ERROR_UNSUPPORTED, "line 2: the filter 'wordwrap'");
    assert_fails("{{ u.zfill(9) }}", GNL_ERROR_UNSUPPORTED, "line 1: the method 'zfill'");
    assert_fails("{{ 2 ** 64 }}", GNL_ERROR_UNSUPPORTED, "64 bits");
    assert_fails("{{ d|select }}", GNL_ERROR_UNSUPPORTED, "generator");
    assert_fails("{% set ns = namespace() %}{% for i in u %}{% set ns.l = loop %}{% endfor %}{{ ns.l.index }}",
                 GNL_ERROR_UNSUPPORTED, "has ended");
    assert_fails("{% if 1 %}\n{% endfor %}", GNL_ERROR_FORMAT, "line 2: expected 'endif', but found 'endfor'");
    assert_fails("\n{{ (1 \n", GNL_ERROR_FORMAT, "line 2: a tag or a bracket is never closed");
    assert_fails("\xff", GNL_ERROR_FORMAT, "UTF-8");
}

static void assert_repeats_fail(const char *head, const char *piece, size_t count, const char *tail, gnl_status status,
                                const char *wanted) {
    text source = {0};
    text_add(&source, head);
    while (count--)
        text_add(&source, piece);
    text_add(&source, tail);
    assert_fails(source.data, status, wanted);
    text_free(&source);
}

#define TIMES(count, start, change)                                                                                    \
    "{% set ns = namespace(v=" start ") %}{% for i in range(" count ") %}{% set ns.v = " change " %}{% endfor %}"

static void test_limits(void **state) {
    (void)state;
    assert_repeats_fail("", "x", JINJA_MAX_SOURCE_BYTES + 1, "", GNL_ERROR_FORMAT, "1 MiB");
    assert_repeats_fail("", "{% if 1 %}", 5000, "", GNL_ERROR_LIMIT, "nest");
    assert_repeats_fail("{{ ", "not ", 5000, "1 }}", GNL_ERROR_LIMIT, "nest");
    assert_repeats_fail("{{ ", "-", 5000, "1 }}", GNL_ERROR_LIMIT, "nest");
    assert_repeats_fail("{{ u", "|trim", 5000, " }}", GNL_ERROR_LIMIT, "deep");
    assert_fails("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", GNL_ERROR_LIMIT, "deep");
    assert_fails("{% for x in u recursive %}{{ loop(u) }}{% endfor %}", GNL_ERROR_LIMIT, "deep");
    assert_fails(TIMES("1000", "1", "[ns.v]") "{{ ns.v }}", GNL_ERROR_LIMIT, "deep");
    assert_fails("{{ range(100001) }}", GNL_ERROR_LIMIT, "range");
    assert_fails(TIMES("99", "u", "ns.v + ns.v"), GNL_ERROR_LIMIT, "64 MiB");
    assert_fails("{{ 1|tojson(indent=9999999999) }}", GNL_ERROR_LIMIT, "64 MiB");
    assert_fails(TIMES("99", "[1]", "ns.v + ns.v"), GNL_ERROR_LIMIT, "512 MiB");
    assert_fails_within("{% for i in range(99999) %}{% for k in range(99999) %}{% endfor %}{% endfor %}", 1000000,
                        GNL_ERROR_LIMIT, "steps");
    assert_fails_within(TIMES("99", "1", "[ns.v, ns.v]") "{{ ns.v == ns.v }}", 1000000, GNL_ERROR_LIMIT, "steps");
}

// Copying the whole on every pass would run into the limit on steps or on memory.
static void test_accumulation_is_linear(void **state) {
    (void)state;
    assert_renders(TIMES("30000", "''", "ns.v + u * 20 + 'x'") "{{ ns.v|length }}{{ ns.v[-2:] }}", "3630000« »x");
    assert_renders(TIMES("30000", "''", "'x' ~ u * 20 ~ ns.v") "{{ ns.v|length }}{{ ns.v[:2] }}", "3630000x« »");
    assert_renders(TIMES("30000", "[]", "ns.v + [{'i': i ~ ''}]") "{{ ns.v|map(attribute='i')|map('int')|sum }}",
                   "449985000");
}

// The passes allocate several times the limit on memory, but keep little.
static void test_garbage_is_freed(void **state) {
    (void)state;
    assert_renders("{% set big = ('x' * 1000) * 1000 %}" TIMES("400", "[]", "[i ~ '', big ~ i]") "{{ ns.v[0] }}",
                   "399");
}

static void assert_sound(const flagged_text *output) {
    assert_int_equal(output->bytes.length, output->untrusted.length);
    for (size_t at = 0; at < output->bytes.length;) {
        int32_t code = 0;
        utf8proc_ssize_t size = utf8proc_iterate((uint8_t *)output->bytes.data + at, -1, &code);
        assert_true(size > 0);
        if (code == 0xa7) // only the variable z has a §
            assert_true(output->untrusted.data[at] && output->untrusted.data[at + 1]);
        at += (size_t)size;
    }
}

static void test_mutated_templates(void **state) {
    (void)state;
    static const char *const words[] = {"{{",
                                        "}}",
                                        "{%",
                                        "%}",
                                        "-",
                                        "(",
                                        ")",
                                        "[",
                                        "]",
                                        ",",
                                        "'",
                                        "\\",
                                        ".",
                                        ":",
                                        " z ",
                                        "~z",
                                        "+z",
                                        "{{ z }}",
                                        "é",
                                        "**",
                                        "%",
                                        "*9",
                                        "[::-1]",
                                        "[1:]",
                                        "[-1]",
                                        "|tojson",
                                        "|list",
                                        "|first",
                                        "|safe",
                                        "|indent",
                                        "|sort",
                                        "|int",
                                        "|title",
                                        "|items",
                                        "|reverse",
                                        "|select",
                                        ".split()",
                                        ".rsplit(z,1)",
                                        ".strip(z)",
                                        ".rfind(z,1)",
                                        ".format(z)",
                                        " if z",
                                        " in ",
                                        "loop.",
                                        "9223372036854775807",
                                        "{% break %}",
                                        "{% for z in z %}{{ z }}{% endfor %}",
                                        NULL};
    uint64_t seed = 1;
    size_t rendered = 0;
    size_t rounds = fuzz_rounds(30000);
    for (size_t round = 0; round < rounds; round++) {
        uint32_t pick = 1 + random_below(&seed, COUNT_OF(features) + COUNT_OF(provenance) - 1);
        const char *original = pick < COUNT_OF(features) ? features[pick][0] : provenance[pick - COUNT_OF(features)][0];
        text source = fuzz_mutate(&seed, span_of(original), words);
        flagged_text output;
        gnl_error error = {0};
        // A small budget makes the rendering fail at an arbitrary point.
        uint32_t steps = round % 4 ? 100000 : 1 + random_below(&seed, 2000);
        if (render_within((span){text_string(&source), source.length}, steps, &output, &error)) {
            rendered++;
            if (!source.length || !memchr(source.data, 0xa7, source.length))
                assert_sound(&output);
        } else {
            assert_non_null(strstr(error.message, "chat template"));
        }
        flagged_text_free(&output);
        text_free(&source);
    }
    assert_true(rendered >= rounds / 50);
}

// Whichever step is the last, the rendering must unwind cleanly.
static void test_failure_at_every_step(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(features) + COUNT_OF(provenance); i++) {
        span source = span_of(i < COUNT_OF(features) ? features[i][0] : provenance[i - COUNT_OF(features)][0]);
        flagged_text output;
        gnl_error error;
        for (uint32_t steps = 1; !render_within(source, steps, &output, &error); steps++)
            assert_int_equal(error.status, GNL_ERROR_LIMIT);
        flagged_text_free(&output);
    }
}

static void test_a_rendering_can_be_cancelled(void **state) {
    (void)state;
    atomic_bool cancelled = true;
    uint64_t steps = 0;
    jinja_desc desc = {.source =
                           span_of("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"),
                       .steps = &steps,
                       .cancelled = &cancelled};
    flagged_text output;
    gnl_error error = {0};
    assert_false(jinja_render(&desc, &output, &error));
    assert_int_equal(error.status, GNL_ERROR_CANCELLED);
    assert_true(steps < 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_features),
        cmocka_unit_test(test_provenance),
        cmocka_unit_test(test_errors_name_their_line),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_accumulation_is_linear),
        cmocka_unit_test(test_garbage_is_freed),
        cmocka_unit_test(test_mutated_templates),
        cmocka_unit_test(test_failure_at_every_step),
        cmocka_unit_test(test_a_rendering_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
