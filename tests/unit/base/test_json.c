#include "../testing.h"

#include <math.h>

#include <jansson.h>

#include "dnsmoat/base/clock.h"
#include "dnsmoat/base/json.h"

static void each_outermost_value_is_one_line(void **state)
{
    (void)state;
    struct buffer out = {0};
    struct json_writer json = {.out = &out};
    json_open_object(&json, NULL);
    json_open_array(&json, "a");
    json_put_integer(&json, NULL, -1);
    json_put_real(&json, NULL, 1.5, 2);
    json_put_real(&json, NULL, NAN, 2);
    json_put_text(&json, NULL, NULL);
    json_put_time(&json, NULL, TIME_NEVER);
    json_close_array(&json);
    json_put_bool(&json, "b", true);
    json_close_object(&json);
    json_open_array(&json, NULL);
    json_put_time(&json, NULL, 1);
    json_close_array(&json);
    assert_string_equal(out.data, "{\"a\":[-1,1.50,null,null,null],\"b\":true}\n"
                                  "[\"1970-01-01T00:00:00.000001Z\"]\n");
    buffer_free(&out);
}

static void strings_are_escaped_to_ascii(void **state)
{
    (void)state;
    struct buffer out = {0};
    json_put_text(&(struct json_writer){.out = &out}, NULL,
                  "\"\\\n\177\303\274\360\237\230\200\377");
    assert_string_equal(out.data, "\"\\\"\\\\\\u000a\\u007f\\u00fc\\ud83d\\ude00\\ufffd\"");
    buffer_free(&out);
}

static void any_bytes_give_valid_json(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[9] = "";
        uint64_t bytes = test_random(&seed);
        memcpy(text, &bytes, sizeof(bytes));
        struct buffer out = {0};
        json_put_text(&(struct json_writer){.out = &out}, NULL, text);
        json_t *parsed = json_loads(out.data, JSON_DECODE_ANY, NULL);
        assert_true(json_is_string(parsed));
        json_decref(parsed);
        buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_outermost_value_is_one_line),
        cmocka_unit_test(strings_are_escaped_to_ascii),
        cmocka_unit_test(any_bytes_give_valid_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
