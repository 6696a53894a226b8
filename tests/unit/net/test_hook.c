#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "dnsmoat/net/hook.h"
#include "loopback.h"

#define WAIT_UNTIL(condition)                                                                      \
    for (int waited = 0; !(condition); usleep(1000))                                               \
    assert_true(waited++ < 30000)

static struct hook *start(const char *script, int64_t timeout)
{
    test_write_file("hook", script);
    assert_int_equal(chmod("hook", 0700), 0);
    struct hook *hook = hook_create(timeout);
    hook_set_program(hook, "./hook");
    return hook;
}

static bool output_has(const char *part)
{
    char text[4096] = "";
    int file = open("out", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool found = read(file, text, sizeof(text) - 1) > 0 && strstr(text, part) != NULL;
    close(file);
    return found;
}

static void queued_events_are_delivered_at_exit(void **state)
{
    (void)state;
    struct hook *hook = start("#!/bin/sh\ncat >>out\n", MINUTE);
    hook_send(hook, "{\"a\":\"$HOME\"}", false);
    hook_send(hook, "{}\n", false);
    hook_free(hook, MINUTE);
    assert_true(output_has("{\"a\":\"$HOME\"}\n"));
    assert_true(output_has("{}\n"));
}

static void nothing_is_inherited(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(dup2(STDERR_FILENO, 77), 77);
    struct hook *hook = start("#!/bin/sh\ntest -e /proc/$$/fd/77 || echo closed >out\n"
                              "kill -PIPE $$\n",
                              MINUTE);
    hook_send(hook, "{}", false);
    WAIT_UNTIL(hook_statistics(hook).failed == 1);
    assert_true(output_has("closed"));
    hook_free(hook, 0);
    close(77);
}

static void a_timeout_kills_the_whole_group(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("held", 0600), 0);
    int held = open("held", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct hook *hook = start("#!/bin/sh\nsleep 60 >held &\nwait\n", 200 * MILLISECOND);
    hook_send(hook, "{}", false);
    WAIT_UNTIL(hook_statistics(hook).failed == 1);
    char byte = 0;
    WAIT_UNTIL(read(held, &byte, 1) == 0);
    close(held);
    hook_free(hook, 0);
}

static void an_urgent_event_passes_a_full_queue_and_hanging_runs(void **state)
{
    (void)state;
    struct hook *hook = start("#!/bin/sh\ncat >>out\nexec sleep 60\n", MINUTE);
    for (int i = 0; i < HOOK_QUEUE_LIMIT + 10; i++)
        hook_send(hook, "dull", false);
    WAIT_UNTIL(output_has("dull\ndull\ndull\n"));
    hook_send(hook, "urgent", true);
    WAIT_UNTIL(output_has("urgent"));
    assert_in_range(hook_statistics(hook).dropped, 10 - HOOK_RUN_LIMIT, 10);
    hook_free(hook, 0);
}

static void the_program_can_be_changed(void **state)
{
    (void)state;
    struct hook *hook = start("#!/bin/sh\n", MINUTE);
    hook_set_program(hook, "./missing");
    hook_send(hook, "{}", false);
    WAIT_UNTIL(hook_statistics(hook).failed == 1);
    hook_set_program(hook, "./hook");
    hook_send(hook, "{}", false);
    WAIT_UNTIL(hook_statistics(hook).succeeded == 1);
    hook_free(hook, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, test_enter_scratch, test_leave_scratch)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(queued_events_are_delivered_at_exit),
        TEST(nothing_is_inherited),
        TEST(a_timeout_kills_the_whole_group),
        TEST(an_urgent_event_passes_a_full_queue_and_hanging_runs),
        TEST(the_program_can_be_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
