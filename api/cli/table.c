#include "api/cli/table.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "api/cli/ruler.h"

enum {
    MAX_CELL_COLUMNS = 48,
    MAX_DECIMALS = 9,
};

static char *format_safely(const char *format, va_list args)
{
    PD_AUTO(char) *text = NULL;
    if (vasprintf(&text, format, args) < 0) {
        abort();
    }
    return pd_one_line(text);
}

void pd_print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    PD_AUTO(char) *line = format_safely(format, args);
    va_end(args);
    puts(line);
}

void pd_table_row(pd_table *table, const char *name)
{
    table->rows = pd_grow(table->rows, table->row_count++, sizeof *table->rows);
    pd_table_cell(table, "%s", name);
}

void pd_table_cell(pd_table *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pd_strings_adopt(&table->rows[table->row_count - 1], format_safely(format, args));
    va_end(args);
}

void pd_table_time(pd_table *table, int64_t seconds)
{
    PD_AUTO(char) *time = pd_rounded_time(seconds * 1000);
    pd_table_cell(table, "%s", time);
}

void pd_table_figure(pd_table *table, double value)
{
    pd_table_cell(table, "%s", pd_figure_of(value).text);
}

static int widest(const pd_table *table, const pd_ruler *ruler, size_t column)
{
    int columns = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        if (column < table->rows[i].count) {
            int own = pd_ruler_columns(ruler, table->rows[i].items[column]);
            columns = PD_MAX(columns, own);
        }
    }
    return PD_MIN(columns, MAX_CELL_COLUMNS);
}

void pd_table_print(const pd_table *table, const char *indent, bool ends_in_text)
{
    PD_AUTO(pd_ruler) *ruler = pd_ruler_new();
    size_t count = table->row_count > 0 ? table->rows[0].count : 0;
    PD_AUTO(void) *memory = pd_alloc((count + 1) * sizeof(int));
    int *widths = memory;
    for (size_t j = 0; j < count; j++) {
        widths[j] = widest(table, ruler, j);
    }
    for (size_t i = 0; i < table->row_count; i++) {
        const pd_strings *row = &table->rows[i];
        for (size_t j = 0; j < PD_MIN(row->count, count); j++) {
            PD_AUTO(char) *cell = pd_ruler_fit(ruler, row->items[j], widths[j]);
            int padding = widths[j] - pd_ruler_columns(ruler, cell);
            if (j == 0) {
                printf("%s%s%*s", indent, cell, padding, "");
            } else if (ends_in_text && j + 1 == count) {
                printf("  %s", row->items[j]);
            } else {
                printf("  %*s%s", padding, "", cell);
            }
        }
        putchar('\n');
    }
}

void pd_table_cleanup(pd_table *table)
{
    for (size_t i = 0; i < table->row_count; i++) {
        pd_strings_cleanup(&table->rows[i]);
    }
    free(table->rows);
    *table = (pd_table){0};
}

pd_figure pd_figure_of(double value)
{
    pd_figure figure = {"-"};
    double size = fabs(value);
    if (size >= 1e7 || (size < 1e-6 && size > 0)) {
        (void)snprintf(figure.text, sizeof figure.text, "%.3g", value);
        return figure;
    }
    for (int decimals = 3; decimals <= MAX_DECIMALS && !isnan(value); decimals++) {
        (void)snprintf(figure.text, sizeof figure.text, "%.*f", decimals, size > 0 ? value : 0);
        double shown = strtod(figure.text, NULL);
        if (shown == value || (shown != 0 && shown != 1)) {
            break;
        }
    }
    return figure;
}

char *pd_rounded_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < PD_COUNT(units); unit++) {
        amount /= 1024;
    }
    return pd_format("%.*f %s", unit > 0 ? 1 : 0, amount, units[unit]);
}
