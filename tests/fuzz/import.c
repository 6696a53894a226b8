/* `dnsmoat import`. Whatever it is given, what it writes must load as a rule file. */
#include <getopt.h>
#include <stdlib.h>

#include "../../src/cli/commands.h"
#include "dnsmoat/policy/policy.h"
#include "fuzz.h"

struct capture {
    FILE **stream;
    FILE *original;
    char *text;
    size_t size;
};

static void capture_begin(struct capture *capture, FILE **stream)
{
    *capture = (struct capture){.stream = stream, .original = *stream};
    *stream = open_memstream(&capture->text, &capture->size);
}

static void capture_end(struct capture *capture)
{
    fclose(*capture->stream);
    *capture->stream = capture->original;
    check_printable(capture->text);
}

static void check_loads(const struct capture *rules)
{
    static const char configuration[] = "prefetch off\nrules imported\n";
    free(scratch_write("imported", rules->text, rules->size));
    char *path = scratch_write("importing", configuration, strlen(configuration));
    struct report report = {0};
    struct policy *policy = policy_load(&(struct policy_sources){.file = path}, FUZZ_WALL, &report);
    fputs(buffer_text(&report.errors), stderr);
    CHECK(policy != NULL);
    policy_free(policy);
    report_free(&report);
    free(path);
}

void fuzz_import(struct reader input, const char *format)
{
    static const struct command *const commands[] = {&import_command, NULL};
    char *path = scratch_write_files(input);
    char *words[] = {"dnsmoat", "import", "--from", (char *)format, path, NULL};
    struct capture output;
    struct capture errors;
    capture_begin(&output, &stdout);
    capture_begin(&errors, &stderr);
    optind = 0;
    int status =
        program_main(&(struct program){"dnsmoat", "", commands}, ARRAY_LENGTH(words) - 1, words);
    capture_end(&errors);
    capture_end(&output);
    CHECK(status == EXIT_DONE || errors.size > 0);
    if (status == EXIT_DONE || status == EXIT_FINDING)
        check_loads(&output);
    else
        CHECK(status == EXIT_USAGE && output.size == 0);
    free(output.text);
    free(errors.text);
    free(path);
}
