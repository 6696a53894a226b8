#include <signal.h>

#include "loopback.h"

struct probe {
    struct timer *timer;
    int64_t due;
    int count;
};

static void count_call(void *context)
{
    ((struct probe *)context)->count++;
}

static void check_and_set_again(void *context)
{
    struct probe *probe = context;
    assert_true(clock_now().steady >= probe->due);
    probe->due = clock_now().steady + 137 * (int64_t)(probe->count % 20);
    if (++probe->count < 50)
        timer_set(probe->timer, probe->due);
    else
        timer_free(probe->timer);
}

static void timers_are_never_early(void **state)
{
    (void)state;
    struct loop *loop = new_loop();
    struct probe probe = {.timer = timer_new(loop, check_and_set_again, &probe)};
    timer_set(probe.timer, 0);
    RUN_UNTIL(loop, probe.count == 50);
    loop_free(loop);
}

static void signals_wakeups_and_unfinished_work_call_back(void **state)
{
    (void)state;
    struct loop *loop = new_loop();
    struct probe probe = {0};
    struct wakeup *wakeup = wakeup_new(loop, count_call, &probe);
    loop_on_signal(loop, SIGUSR1, count_call, &probe);
    wakeup_send(wakeup);
    raise(SIGUSR1);
    RUN_UNTIL(loop, probe.count == 2);
    wakeup_free(wakeup);
    loop_work(loop, count_call, count_call, &probe);
    loop_stop(loop);
    loop_free(loop);
    assert_int_equal(probe.count, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_are_never_early),
        cmocka_unit_test(signals_wakeups_and_unfinished_work_call_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
