"""Inputs for the comparison of chat templates with transformers. None holds an expected result."""
# ruff: noqa: SIM905

import random

TEXT = " héllo 世界 🙂 <|im_end|> \"q\" 'a' \\ <b>&\t\x01\u00a0\u2028\r\nline\n"

WEATHER = {
    "name": "get_weather",
    "description": " The weather in Zürich's <area> ",
    "parameters": {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Name", "nullable": True},
            "unit": {"type": "string", "enum": ["°C", "°F"], "description": "Unit", "default": "°C"},
            "days": {"type": "integer", "description": "How many", "minimum": 1, "maximum": 1e16},
            "tags": {"type": "array", "items": {"type": "string"}, "description": "Tags"},
            "bare": {"type": "array", "description": "No items"},
            "area": {"type": "object", "description": "Box", "properties": {"Lat": {"type": "number"}}},
        },
        "required": ["city"],
    },
}
CLOCK = {"name": "now", "description": "The time", "parameters": {"type": "object", "properties": {}}}
TOOLS = [{"type": "function", "function": function} for function in (WEATHER, CLOCK)]
ARGUMENTS = {"city": 'Zürich <"it\'s">', "days": 3, "tags": ["a", None, True], "area": {"Lat": 47.0, "e": 1e-07}}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def call(number, name, arguments):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


ASK = say("user", "Weather?")
CALLS = [call(1, "get_weather", ARGUMENTS), call(2, "now", {})]
RESULTS = [say("tool", '{"t": 21.5}', tool_call_id="call00001"), say("tool", TEXT, tool_call_id="call00002")]
CONVERSATIONS = {
    "one turn": [ASK],
    "unicode": [say("user", TEXT), say("assistant", TEXT), ASK],
    "thinking": [ASK, say("assistant", "<think>\nhm\n</think>\n\nSun"), ASK, say("assistant", "Rain", reasoning="so")],
    "parts": [say("user", parts("a ", TEXT)), say("assistant", parts("b")), say("user", parts("c"))],
    "image": [say("user", [*parts("What?"), {"type": "image_url", "image_url": {"url": "data:,"}}])],
    "call": [ASK, say("assistant", "", tool_calls=CALLS[:1])],
    "result": [ASK, say("assistant", None, tool_calls=CALLS[:1]), RESULTS[0], say("assistant", "Warm"), ASK],
    "two results": [ASK, say("assistant", "Let me see", tool_calls=CALLS), *RESULTS],
    "out of turn": [ASK, ASK, say("narrator", "Later")],
}

# Written in the manner of widespread templates that the fixtures lack.
STYLES = {
    "chatml": (
        "{% for m in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
        "{{ '<|im_start|>system\nBe kind<|im_end|>\n' }}{% endif %}"
        "{{'<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>' + '\n'}}{% endfor %}"
        "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
    ),
    "instruction brackets": (
        "{% if messages[0].role == 'system' %}{% set rest = messages[1:] %}{% set lead = messages[0].content %}"
        "{% else %}{% set rest = messages %}{% set lead = false %}{% endif %}{% for m in rest %}"
        "{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('Roles must alternate') }}{% endif %}"
        "{% set body = '<<SYS>>\\n' + lead + '\\n<</SYS>>\\n\\n' + m.content if loop.first and lead != false "
        "else m.content %}{% if m.role == 'user' %}{{ bos_token + '[INST] ' + body.strip() + ' [/INST]' }}"
        "{% else %}{% generation %}{{ ' ' + body.strip() + ' ' + eos_token }}{% endgeneration %}{% endif %}{% endfor %}"
    ),
}

VARIABLES = {
    "s": TEXT,
    "w": "Straße ǆ ﬁn ΟΔΟΣ it's x-ray İ",
    "n": [3, 1.5, -2, 10],
    "names": ["b", "A", "a", "C"],
    "d": {"b": 1, "A": [None, True], "items": "key", "pop": 2, "é": {"x": "y"}},
    "big": {f"k{i}": i for i in range(40)},
    "people": [{"name": "Bo", "age": 30}, {"name": "al", "age": 25, "pet": {"kind": "cat"}}, {"name": "Cy", "age": 30}],
}

# One a line.
EXPRESSIONS = r"""
1 + 2 * 3 ** 2 ** 2 - -4 // 3, -7 % 3, 7 % -3, -7.5 // 2, -7.5 % 2, 2 ** -1, -2 ** 2, 7 / 2, true + true
0x1F, 0o17, 0b11, 1_000, 1e3, 1.5E-7, 0.1 + 0.2, 1e16, 1e15, 123456789012345678.0, 0.0001, 0.00001, -0.0, 5e-324
1 < 2 < 3, 1 < 3 < 2, 1 == 1.0, [1, 2] < [1, 3], 'a' <= 'ab', (1,) == [1], not 1 in [2], 1 not in [2]
'a' 'b' ~ 1 ~ none ~ nope, 1 ~ 2 * 3, 0 or '' or 'x', 1 and [] and 2, 1 if false, 1 if false else 2 if false else 3
'\x41\u00e9\U0001F642\101\q\0', "it's", '"', '\'"', '}}', {'a': {'b': 1}}, (), (1,), [1,], {1: 2, 1.0: 3,}
s[1:3], s[-3:], s[::-1], s[5::3], s[100], s[-100], s[-1], n[::-2], n[-100:100], n[3:1], n.0, [[1, 2]].0.1
d.b, d['items'], d.pop, d['pop'], d.nope, d.items is callable, {}['items'] is defined, none.x, big.k39, big.k40
d.items()|list, d.keys()|list, d.values()|list, d.get('x'), d.get('x', 1), d.copy(), names.index('a'), n.count(3)
d|tojson, d|tojson(indent=2), d|tojson(indent='\t', sort_keys=true), s|tojson(true), d|tojson(separators=(',', ':'))
{1: 2, none: (), 1.5: {}, false: []}|tojson(indent=0), 'nan'|float|tojson, '-inf'|float|tojson, '\x7f'|tojson(true)
w|upper, w|lower, w|title, w|capitalize, w.title(), 'ßa'.capitalize(), w is lower, 'A1' is upper
s.split(), s.split(none, 2), s.rsplit(none, 2), s.split(' ', 2), s.rsplit(' ', 1), s.splitlines(), s.splitlines(true)
s.strip(), s.lstrip(' hé'), s.rstrip('\nenil'), s|trim(' \n'), s.partition('世'), s.rpartition('l'), s.rpartition('@')
s.find('界'), s.rfind('l'), s.find('l', 4), s.count('l'), s.index('🙂')
s.startswith(('x', ' h')), s.endswith('é', 0, 3)
s.replace('', '-', 3), 'é界'.replace('', '-'), s|replace('l', 1, 2), s.removeprefix(' h'), s.removesuffix('\n')
'a\n\nb\n'|indent, 'a\n\nb'|indent(2, true), 'a\n\nb'|indent('>', blank=true), '-'.join(names), '12'.isdigit()
'%s %d %5.2f %-4s| %03d %r %%' % ('a', 2.7, 3.14159, 'é', -5, 'q'), '%(b)s' % d, '%s'|format(n), '%.1s' % 'éa'
'{} {{}} {!r}'.format(1, 'a'), '{1}{0}{x:.2f}{0:>3}{1:4}|{0:03d}'.format(1, 'b', x=2.005)
'12'|int, ' 1.9 '|int, 'x'|int(7), '0xff'|int(base=16), '1e3'|float, none|float, -3|abs, '1_0'|int, '.5'|float
2.5|round, 2.675|round(2), 7|round(1), 2.11|round(1, 'ceil'), -0.2|round(0, 'ceil'), 2.9|round(method='floor')
'<' + '<'|safe, '<'|safe + '"', '<' ~ '<'|safe, s|e, ['a'|safe], ('<'|safe|trim) + '&', '<'|safe|e
names|sort, names|sort(true), names|sort(case_sensitive=true), people|sort(attribute='age,name'), names|unique|list
d|dictsort, d|dictsort(true), {'a': 2, 'b': 1}|dictsort(by='value'), names|min, people|max(attribute='age'), n|sum
people|map(attribute='pet.kind', default='-')|list, names|map('replace', 'a', 'z')|join, people|join(', ', 'name')
people|selectattr('age', '>', 26)|list, people|rejectattr('pet')|list, n|reject('in', [3])|list, [0, 1]|select|list
'yes' if []|select else 'no', n|reverse|list, s|reverse, n|first, n|last, []|first, d|items|list, nope|items|list
nope|default('x'), none|default('x'), ''|d('x', true), nope|length, nope|list, nope is iterable, 1 in nope, [nope]
range(3)|list, range(5, -1, -2)|list, range(2, 2)|list, range(9)[-2], 3 in range(4), dict(d, z=1), dict([(1, 2)])
6 is divisibleby 3, 3 is odd, true is number, true is integer, 1 is true, none is sameas none, d is sequence
range(2, 20, 3)[::-2]|list, range(9)[2:-2]|list, range(9)[5:2]|list, range(9)[1::99]|list
range(*[1, 3])|list, dict(**d), namespace(a=1).a, 'ab' * 2, 2 * [1], 'a' * -1, strftime_now is defined
1 + 2 ~ 3
nope.x
nope + 1
n|select|length
n.append(1)
d.update({})
s.split('')
1 / 0
nope|tojson
range(100001)
namespace(_a=1)
'%s %s' % 1
[1] in d
1 < 'a'
""".strip().splitlines()

STATEMENTS = [
    "  {% if true %}\n a\n  {%+ endif +%}\n {# c #}\n\tb {#- c -#} \n {{- 1 }}\n  {{ 2 -}} \u00a0x\n\n",
    "a {% if true %} b {% endif %} {% if true -%}\n c {%- endif %}\r\nd\re{{ 'x\r\ny' }}",
    "{% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "{% set x = 1 %}{% for i in n %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}{{ i }}",
    "{% for x in names %}{{ loop.index, loop.revindex, loop.revindex0, loop.first, loop.last, loop.length, "
    "loop.previtem, loop.nextitem, loop.cycle(1, 2), loop.changed(x|lower), loop.depth }}{% endfor %}",
    "{% for x in n if x > 0 %}{{ x, loop.last, loop.length }}{% endfor %}{% for x in [] %}{% else %}none{% endfor %}",
    "{% set ns = namespace(on=true) %}{% for x in n if ns.on %}{{ x }}{% set ns.on = x > 2 %}{% endfor %}",
    "{% for x in n %}{% if x < 0 %}{% break %}{% elif x > 2 %}{% continue %}{% endif %}{{ x }}{% endfor %}",
    "{% for x in n %}{% break %}{% else %}else{% endfor %}",
    "{% for a in 'xy' %}{% set outer = loop %}{% for b in 'é界' %}{{ outer.index }}{{ b }}{% endfor %}{% endfor %}",
    "{% for x in [1, [2, [3]]] recursive %}{{ loop(x) if x is iterable else (x, loop.depth0) }}{% endfor %}",
    "{% for k, (a, b) in {'k': (1, 2)}.items() %}{{ k, a, b }}{% endfor %}{% set a, b = 'xy' %}{{ b }}",
    "{% set g = n|select %}{{ g|first }}{% for x in g %}{{ x }}{% break %}{% endfor %}{{ g|list }}{{ g|list }}",
    "{% set x | upper | trim %} a{{ 1 }} {% set y = 1 %}{% endset %}{{ x }}{{ y }}{% filter upper %}b{% endfilter %}",
    "{% with s = 1, t = s %}{{ s, t }}{% endwith %}{{ t }}{% generation %}{% set t = 2 %}{% endgeneration %}{{ t }}",
    "{% macro f(a, b=a + 1, c=none) %}{{ a, b, c, z }}{% endmacro %}{{ f(1) }}{% set z = 9 %}{{ f(1, c=2)|length }}",
    "{% macro f(k) %}{{ k }}{{ g(k - 1) if k }}{% endmacro %}{% macro g(k) %}{{ f(k) }}{% endmacro %}{{ f(5) }}",
    "{% macro f() %}{{ i }}{{ loop }}{% endmacro %}{% for i in n %}{{ f() }}{% endfor %}",
    "{% macro f(a) %}{{ a, varargs, kwargs }}{% endmacro %}{{ f(1, 2, x=3) }}{{ f() }}",
    "{% macro f(a) %}<{{ caller(a) }}>{% endmacro %}{% for i in n %}{% call(x) f(1) %}{{ x + i }}{% endcall %}"
    "{% endfor %}",
    "{% set ns = namespace(s='x') %}{% set ns.s = ns.s * 50 %}{% set a = ns.s + 'a' %}{% set b = ns.s + 'b' %}"
    "{% set c = 'c' + a %}{% set e = 'e' + a %}{{ a, b, c, e }}{{ n + [1], n + [2], n }}",
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
    "{% macro f(a) %}{% endmacro %}{{ f(b=2) }}",
    "{% set a, b = [1] %}",
    "{% set d.b = 1 %}",
    "{% if true %}",
    "{% endfor %}",
    "{% break %}",
    "{{ (1 }}",
    "{{ 1 | nope }}",
]

ATOMS = [*VARIABLES, *"nope none true 0 1 2 (-1) 2.5 '' 'a' 'l' '12' [] ['a'] (1,2) {} people[1] n[:1]".split()]
UNARY = (
    """
    not(@) -@ @|length @|list @|first @|last @|string @|trim @|upper @|title @|tojson @|int @|float @|abs @|round @|safe
    @|sort @|unique|list @|reverse|list @|items|list @|dictsort @|sum @|min @|max @|select|list @|map('string')|list
    @|indent @|e @.name @.split() @.strip() @.items()|list [@] {'k':@}
""".split()
    + [f"@ is {test}" for test in "defined none string number sequence iterable mapping odd lower".split()]
)
BINARY = (
    """
    @[@] @|join(@) @|default(@,true) @|replace(@,'-') @.split(@) @.get(@) @.startswith(@) @.count(@) @.strip(@)
    @|map(attribute=@)|list @|select('eq',@)|list (@,@)
""".split()
    + [f"@ {operator} @" for operator in "+ - * / // % ~ == != < >= in and or".split()]
)
# jinja2 hides the errors of a slice that it computes while compiling, so these depend on a variable.
UNARY += ["(@ if s)[1:]", "(@ if s)[::-1]"]
BINARY += ["(@ if s)[:@]"]


def random_expression(generator: random.Random, depth):
    if depth == 0:
        return generator.choice(ATOMS)
    pieces = generator.choice(generator.choice((UNARY, BINARY))).split("@")
    return pieces[0] + "".join(
        f"({random_expression(generator, generator.randrange(depth))}){piece}" for piece in pieces[1:]
    )


def random_layout(generator: random.Random):
    """Tags with every kind of white space control, among every kind of white space."""

    def gap():
        return "".join(generator.choices(["", " ", "\t", "\n", "\r\n", "x", "\u00a0"], k=3))

    def tag(opener, inside, closer, signs="-+  "):
        return f"{gap()}{opener}{generator.choice('-+  ')} {inside} {generator.choice(signs)}{closer}{gap()}"

    return tag("{%", "if 1", "%}") + tag("{{", "1", "}}", "- ") + tag("{#", "c", "#}") + tag("{%", "endif", "%}")
