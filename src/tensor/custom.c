// Operations written by the library's user.
#include "base/numbers.h"
#include "ops/strided/gather/gather.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { MAX_NAME_BYTES = 32, MAX_NESTING = 64, MAX_OPERATORS = 256, DEFAULT_THREADS = 64 };

static const char *skip_past(const char *string, const char *marker) {
    const char *found = strstr(string, marker);
    return found ? found + strlen(marker) : NULL;
}

static unsigned long line_of(const char *wgsl, const char *place) {
    unsigned long line = 1;
    for (; wgsl < place; wgsl++)
        line += *wgsl == '\n';
    return line;
}

// For a wrong type, wgpu gives the place of the whole function. Only the drawing marks the expression, under a row that
// starts "LINE │". 0 when it marks none.
static unsigned long line_of_expression(const char *drawing) {
    const char *mark = strstr(drawing, "^ naga::ir::Expression");
    unsigned long line = 0;
    for (const char *c = drawing; mark && c < mark; c++) {
        if (*c != ' ' || !isdigit((uint8_t)c[1]))
            continue;
        char *end;
        unsigned long number = strtoul(c, &end, 10);
        // A line of the source can end in a number too, but then the marks follow.
        if (strncmp(end, " │", strlen(" │")) == 0 && end[strspn(end, " │╭╰─")] != '^')
            line = number;
    }
    return line;
}

// wgpu's message ends in a drawing of the faulty line, under "┌─ wgsl:LINE:COLUMN".
static void explain(const kernel *k, gnl_error *error) {
    const char *cause = skip_past(error->message, "does not compile on ");
    if (!cause)
        return;
    const char *detail = skip_past(cause, " error: "), *drawing = strstr(cause, "\xe2\x94\x8c");
    const char *place = drawing ? strchr(drawing, ':') : NULL;
    if (!detail || !place || detail > drawing) {
        error_set(error, GNL_ERROR_ARGUMENT, "the op %s does not compile on %s", k->name, cause);
        return;
    }
    char *end;
    unsigned long line = strtoul(place + 1, &end, 10), column = strtoul(end + (*end == ':'), NULL, 10);
    unsigned long lines = line_of(k->user_source, strchr(k->user_source, 0)), marked = line_of_expression(drawing);
    int length = (int)(drawing - detail);
    const char *picture = end + strspn(end, ":0123456789 ");
    if (line <= lines && marked > line && marked <= lines)
        error_set(error, GNL_ERROR_ARGUMENT, "the op %s, line %lu: %.*s%s", k->name, marked, length, detail, picture);
    else if (line <= lines && strncmp(detail, "redefinition", strlen("redefinition")) == 0)
        error_set(error, GNL_ERROR_ARGUMENT,
                  "the op %s, line %lu, column %lu: %.*s(the op or gunnel's part of the shader uses that name again; "
                  "choose another)",
                  k->name, line, column, length, detail);
    else if (line <= lines)
        error_set(error, GNL_ERROR_ARGUMENT, "the op %s, line %lu, column %lu: %.*s%s", k->name, line, column, length,
                  detail, picture);
    else
        error_set(error, GNL_ERROR_ARGUMENT,
                  "the op %s, past its last line: %.*s(check that its braces close, that it defines `element` or "
                  "`work` as gunnel_tensor.h shows, and that no name of its own is taken)",
                  k->name, length, detail);
}

static void generate(kernel *k, const gnl_tensor *node) {
    const gnl_custom_desc *desc = node->parameters;
    k->user_source = desc->wgsl;
    k->explain = explain;
    for (int i = 0; node->sources[i]; i++)
        kernel_read(k, desc->inputs[i].name, node->sources[i]);
    // The cost is unknown, so it is taken to be that of a small convolution.
    const double work = 16;
    if (desc->workgroups) {
        kernel_write(k, "result", node);
        kernel_launch(k, (kernel_grid){desc->threads, 1, 1, desc->workgroups});
        k->cost = 16 * work * desc->threads * desc->workgroups;
        kernel_expand(k, "tensor/custom_work.wgsl");
    } else {
        op_gather(k, node, NULL, work);
    }
}

static bool is_name(const char *name) {
    size_t length = 0;
    while (isalpha((uint8_t)name[length]) || (length && (isdigit((uint8_t)name[length]) || name[length] == '_')))
        length++;
    return length && length <= MAX_NAME_BYTES && !name[length];
}

static bool is_utf8(const char *string) {
    utf8proc_int32_t character = 0;
    while (*string && character >= 0)
        string += MAX(utf8proc_iterate((const uint8_t *)string, -1, &character), 1);
    return character >= 0;
}

// Stays on a comment that never ends.
static const char *skip_comments(const char *c) {
    const char *start = c;
    int depth = 0;
    while (*c) {
        start = depth ? start : c;
        bool opens = c[0] == '/' && c[1] == '*', closes = depth && c[0] == '*' && c[1] == '/';
        depth += opens - closes;
        if (opens || closes)
            c += 2;
        else if (depth)
            c++;
        else if (c[0] == '/' && c[1] == '/')
            c += strcspn(c, "\r\n");
        else
            break;
    }
    return depth ? start : c;
}

// What would hide or alias gunnel's part of the shader. wgpu reports these with no line, or not at all.
static bool leaves_room(gnl_graph *graph, const gnl_custom_desc *desc) {
    for (const char *c = skip_comments(desc->wgsl); *c; c = skip_comments(c + 1)) {
        const char *fault = NULL;
        if (strncmp(c, "/*", 2) == 0)
            fault = "this comment never ends; close it with */";
        else if (strncmp(c, "@group", strlen("@group")) == 0)
            fault = "gunnel declares the buffers; list the tensor in `inputs`, and read it with NAME_at(place)";
        else if (strncmp(c, "@compute", strlen("@compute")) == 0)
            fault = "gunnel adds the entry point; define `element` or `work` as gunnel_tensor.h shows";
        if (fault)
            return FAIL(&graph->error, GNL_ERROR_ARGUMENT, "the op %s, line %lu: %s", desc->name,
                        line_of(desc->wgsl, c), fault);
    }
    return true;
}

// The operators that lead up to a place, in the brackets around it, bound the depth of the expression there.
static bool is_shallow(const char *wgsl) {
    int operators[MAX_NESTING + 1] = {0}, depth = 0, branches = 0;
    for (const char *c = skip_comments(wgsl); *c && strncmp(c, "/*", 2) != 0; c = skip_comments(c + 1)) {
        if (strncmp(c, "else", 4) == 0 && strncmp(c + 4 + strspn(c + 4, " \t\r\n"), "if", 2) == 0 &&
            ++branches > MAX_OPERATORS)
            return false;
        if (strchr(",;{}", *c))
            operators[depth] = depth ? operators[depth - 1] : 0;
        bool is_operator = strchr("+-*/%&|^<>=.[~", *c) || (*c == '!' && c[1] != '=');
        if (is_operator && ++operators[depth] > MAX_OPERATORS)
            return false;
        if (strchr("([", *c)) {
            if (depth++ == MAX_NESTING)
                return false;
            operators[depth] = operators[depth - 1];
        }
        depth -= depth && strchr(")]", *c);
    }
    return true;
}

// wgpu's compiler takes valid UTF-8 on trust, and overflows the stack on a long enough chain.
static const char *fault_in(const char *wgsl) {
    if (strlen(wgsl) > GNL_CUSTOM_MAX_BYTES)
        return "is longer than 65,536 bytes; split the op";
    if (!is_utf8(wgsl))
        return "is not UTF-8; save it as that";
    return is_shallow(wgsl) ? NULL
                            : "has over 256 operators or 64 nested brackets in one expression, or over 256 `else if`; "
                              "use `let` or `switch`";
}

static bool keep(gnl_graph *graph, const char **string) {
    *string = arena_string(&graph->memory, *string, strlen(*string));
    return *string || FAIL_MEMORY(&graph->error);
}

static bool take_inputs(gnl_graph *graph, gnl_custom_desc *desc, node_desc *node) {
    for (int i = 0; i < GNL_CUSTOM_MAX_INPUTS && (desc->inputs[i].name || desc->inputs[i].tensor); i++) {
        struct gnl_custom_input *input = &desc->inputs[i];
        bool named = input->name && is_name(input->name) && strncmp(input->name, "result", 6) != 0;
        for (int earlier = 0; named && earlier < i; earlier++)
            named = strcmp(input->name, desc->inputs[earlier].name) != 0;
        if (!named)
            return FAIL(&graph->error, GNL_ERROR_ARGUMENT,
                        "input %d of the op %s needs a name of its own: a letter, then up to %d letters, digits or "
                        "underscores, and not starting with `result`",
                        i, desc->name, MAX_NAME_BYTES - 1);
        if (!input->tensor || !tensor_has_elements(input->tensor))
            return FAIL(&graph->error, GNL_ERROR_ARGUMENT, "the input %s of the op %s is %s", input->name, desc->name,
                        input->tensor ? "quantized; cast it first" : "NULL");
        node->sources[i] = input->tensor;
        if (!keep(graph, &input->name))
            return false;
    }
    return true;
}

gnl_tensor *gnl_custom(gnl_graph *graph, const gnl_custom_desc *desc) {
    if (!graph || graph->error.status != GNL_OK || !op_require(graph, desc && desc->wgsl, "a custom op needs its WGSL"))
        return NULL;
    gnl_custom_desc kept = *desc;
    kept.name = desc->name ? desc->name : "custom";
    kept.threads = desc->threads ? desc->threads : DEFAULT_THREADS;
    kept.wgsl += strncmp(kept.wgsl, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const char *fault = fault_in(kept.wgsl);
    if (fault)
        return GRAPH_FAIL(graph, GNL_ERROR_ARGUMENT, "the WGSL of the op %s %s", kept.name, fault);
    if (!leaves_room(graph, &kept))
        return NULL;
    if ((unsigned)desc->type >= GNL_QUANTIZED)
        return GRAPH_FAIL(graph, GNL_ERROR_ARGUMENT, "the op %s must give F32, F16, BF16 or I32", kept.name);
    if (kept.threads > graph->caps.max_threads)
        return GRAPH_FAIL(graph, GNL_ERROR_LIMIT, "the op %s asks for %u threads, but the device allows %u", kept.name,
                          kept.threads, graph->caps.max_threads);
    op *operation = arena_alloc(&graph->memory, 1, sizeof *operation);
    if (!operation) {
        (void)FAIL_MEMORY(&graph->error);
        return NULL;
    }
    node_desc node = {.op = operation, .shape = desc->shape, .parameters = &kept, .parameter_bytes = sizeof kept};
    if (!take_inputs(graph, &kept, &node) || !keep(graph, &kept.name) || !keep(graph, &kept.wgsl))
        return NULL;
    if (node.sources[0] && memcmp(&desc->shape, &(gnl_shape){0}, sizeof desc->shape) == 0)
        node.shape = tensor_shape_of(node.sources[0]);
    *operation = (op){.name = kept.name, .kind = desc->workgroups ? OP_OPAQUE : OP_HEAVY, .generate = generate};
    if (desc->workgroups)
        node.type = (tensor_type)desc->type;
    // A cast fuses, and rounds the values before any later op sees them.
    gnl_tensor *result = graph_node(graph, &node);
    return node.type == (tensor_type)desc->type ? result : gnl_cast(result, desc->type);
}
