/* Reading the configuration file, the files that it names, and the lines given with -e. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "dnsmoat/base/lines.h"
#include "dnsmoat/base/paths.h"
#include "loader.h"

#define TOTAL_BYTES_LIMIT (512 * MIB)

static const char preset_ending[] = ".rules";

static bool leads_to_state(struct loader *loader, struct words *words, char *line)
{
    struct error error;
    if (strcasestr(line, "state") == NULL && strcasestr(line, "include") == NULL)
        return false;
    bool whole = words_split(words, line, &error);
    if (words->count == 0)
        return false;
    if (strcasecmp(words->items[0], "state") != 0)
        return whole && strcasecmp(words->items[0], "include") == 0;
    loader->state_named = true;
    return whole || loader_error(loader, "%s", error.text);
}

static void read_line(struct loader *loader, struct words *words, char *line)
{
    struct error error;
    loader->bytes_read += strlen(line) + 1;
    if (loader->bytes_read > TOTAL_BYTES_LIMIT) {
        loader->stopped = true;
        loader_error(loader, "the files together are larger than the limit of %d MiB",
                     (int)(TOTAL_BYTES_LIMIT / MIB));
    } else if (loader->state_only) {
        if (leads_to_state(loader, words, line))
            directive_read(loader, words->items, words->count);
    } else if (!words_split(words, line, &error)) {
        loader_error(loader, "%s", error.text);
    } else if (words->count > 0) {
        directive_read(loader, words->items, words->count);
    }
}

static void leave_source(struct loader *loader, struct section *outer)
{
    if (loader->source->open_braces > 0 && !loader->stopped)
        report_error(loader->report, loader->section->place,
                     "profile '%s' is not closed; end it with a line that holds only }",
                     loader->section->profile.name);
    loader->section = outer;
}

static bool check_nesting(struct loader *loader, const struct source *source)
{
    for (const struct source *above = source->parent; above != NULL; above = above->parent) {
        if (above->path != NULL && above->device == source->device && above->inode == source->inode)
            return loader_error(
                loader, "%s is already being read; remove this line to end the loop", source->path);
    }
    return source->depth <= INCLUDE_DEPTH_LIMIT ||
           loader_error(loader, "%s is nested deeper than the limit of %d files", source->path,
                        INCLUDE_DEPTH_LIMIT);
}

bool source_count_file(struct loader *loader)
{
    if (++loader->file_count <= FILE_LIMIT)
        return true;
    loader->stopped = true;
    return loader_error(loader, "more files than the limit of %d", FILE_LIMIT);
}

static void read_lines(struct loader *loader, struct lines *lines)
{
    struct words words = {0};
    struct section *outer = loader->section;
    char *line = NULL;
    while (!loader->stopped && (line = lines_next(lines)) != NULL) {
        loader->place = lines->place;
        read_line(loader, &words, line);
    }
    leave_source(loader, outer);
    free((void *)words.items);
}

/* `path` belongs to the policy, since places point to it. */
static bool read_file(struct loader *loader, const char *path, bool rules_only)
{
    struct source *parent = loader->source;
    struct lines lines;
    if (path == NULL || !source_count_file(loader) ||
        !lines_open(&lines, path, loader->place, loader->report))
        return false;
    struct stat status = {0};
    stat(path, &status);
    struct source source = {.parent = parent,
                            .path = path,
                            .device = status.st_dev,
                            .inode = status.st_ino,
                            .depth = parent->depth + 1,
                            .rules_only = rules_only};
    bool readable = check_nesting(loader, &source);
    if (readable) {
        loader->source = &source;
        read_lines(loader, &lines);
        loader->source = parent;
    }
    lines_close(&lines);
    return readable;
}

static const char *keep_path(struct loader *loader, char *path)
{
    const char *kept = path != NULL ? arena_text(&loader->index->arena, path) : NULL;
    free(path);
    return kept;
}

const char *source_path(struct loader *loader, const char *text)
{
    if (text[0] == '\0')
        loader_error(loader, "the path is empty");
    else if (strncmp(text, "~/", 2) == 0)
        loader_error(loader, "'%s': only a shell expands '~'; write the full path", text);
    else
        return keep_path(loader, path_beside(loader->source->path, text));
    return NULL;
}

bool read_include(struct loader *loader, char **words)
{
    return read_file(loader, source_path(loader, words[0]), false);
}

bool read_rules(struct loader *loader, char **words)
{
    return read_file(loader, source_path(loader, words[0]), true);
}

static int is_preset(const struct dirent *entry)
{
    const char *ending = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && ending != NULL && strcmp(ending, preset_ending) == 0;
}

/* The name is only ever compared with the folder's entries, so it cannot lead out of the folder. */
static char *find_preset(const char *folder, const char *name, struct buffer *known)
{
    struct dirent **entries = NULL;
    char *path = NULL;
    int count = scandir(folder, &entries, is_preset, alphasort);
    for (int i = 0; i < count; i++) {
        char *stem = entries[i]->d_name;
        *strrchr(stem, '.') = '\0';
        if (path == NULL && strcasecmp(stem, name) == 0)
            path = memory_format("%s/%s%s", folder, stem, preset_ending);
        buffer_format(known, "%s%s", i > 0 ? ", " : "", stem);
        free(entries[i]);
    }
    free((void *)entries);
    return path;
}

bool read_preset(struct loader *loader, char **words)
{
    struct buffer known = {0};
    char *folder = path_presets();
    const char *path = keep_path(loader, find_preset(folder, words[0], &known));
    if (path == NULL && known.length == 0)
        loader_error(loader, "no preset is named '%s': there are none in %s", words[0], folder);
    else if (path == NULL)
        loader_error(loader, "no preset is named '%s'; choose from %s, or write 'rules FILE'",
                     words[0], buffer_text(&known));
    buffer_free(&known);
    free(folder);
    return read_file(loader, path, true);
}

static void read_given_lines(struct loader *loader)
{
    struct words words = {0};
    unsigned number = 0;
    for (size_t i = 0; i < loader->sources->line_count; i++) {
        char *copy = memory_text(loader->sources->lines[i]);
        for (char *rest = copy; rest != NULL && !loader->stopped;) {
            loader->place = (struct place){"-e", ++number};
            read_line(loader, &words, strsep(&rest, "\n"));
        }
        free(copy);
    }
    leave_source(loader, &loader->index->top);
    free((void *)words.items);
}

void source_read_all(struct loader *loader)
{
    const char *file = loader->sources->file;
    struct source command_line = {0};
    loader->source = &command_line;
    loader->section = &loader->index->top;
    loader->index->file =
        keep_path(loader, file != NULL ? memory_text(file) : path_default_configuration());
    read_file(loader, loader->index->file, false);
    read_given_lines(loader);
    loader->source = NULL;
}
