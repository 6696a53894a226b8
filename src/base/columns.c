#include "dnsmoat/base/columns.h"

#include <stdlib.h>
#include <string.h>

/* Cells lie one after another in one buffer, each with its terminator. */
void columns_add(struct columns *columns, const char *format, ...)
{
    struct buffer raw = {0};
    va_list values;
    va_start(values, format);
    buffer_vformat(&raw, format, values);
    va_end(values);
    buffer_add_printable(&columns->cells, buffer_text(&raw));
    buffer_append(&columns->cells, "", 1);
    buffer_free(&raw);
    columns->cell_count++;
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text != '\0'; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void print_cell(const struct columns *columns, size_t index, size_t width, const char *text,
                       FILE *stream)
{
    int padding = (int)(width - width_of(text));
    bool last = index + 1 == columns->count;
    if (columns->layout[index].right_aligned)
        fprintf(stream, "%*s%s", padding, "", text);
    else
        fprintf(stream, "%s%*s", text, last ? 0 : padding, "");
    fputs(last ? "\n" : "  ", stream);
}

void columns_print(struct columns *columns, FILE *stream)
{
    size_t *widths = memory_zeroed(columns->count, sizeof(*widths));
    const char *cell = buffer_text(&columns->cells);
    for (size_t i = 0; i < columns->cell_count; i++, cell += strlen(cell) + 1)
        widths[i % columns->count] = LARGER(widths[i % columns->count], width_of(cell));
    for (size_t i = 0; i < columns->count; i++) {
        widths[i] = LARGER(widths[i], width_of(columns->layout[i].title));
        print_cell(columns, i, widths[i], columns->layout[i].title, stream);
    }
    cell = buffer_text(&columns->cells);
    for (size_t i = 0; i < columns->cell_count; i++, cell += strlen(cell) + 1)
        print_cell(columns, i % columns->count, widths[i % columns->count], cell, stream);
    free(widths);
    buffer_free(&columns->cells);
    columns->cell_count = 0;
}
