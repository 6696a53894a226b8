#include "../testing.h"

#include "dnsmoat/base/cursor.h"

static void numbers_are_in_network_order(void **state)
{
    (void)state;
    uint8_t bytes[15];
    struct writer out = writer_over(bytes, sizeof(bytes));
    write_u8(&out, 1);
    write_u16(&out, 0x0203);
    write_u32(&out, 0xf4050607);
    write_u64(&out, 0xf8090a0b0c0d0e0f);
    assert_false(out.failed);
    assert_memory_equal(bytes, "\1\2\3\364\5\6\7\370\11\12\13\14\15\16\17", sizeof(bytes));
    struct reader in = reader_over(bytes, sizeof(bytes));
    assert_int_equal(read_u8(&in), 1);
    assert_int_equal(read_u16(&in), 0x0203);
    assert_int_equal(read_u32(&in), 0xf4050607);
    assert_int_equal(read_u64(&in), 0xf8090a0b0c0d0e0f);
    assert_false(in.failed);
}

static void a_reader_stays_failed(void **state)
{
    (void)state;
    struct reader in = reader_over("\1\2", 2);
    assert_int_equal(read_u8(&in), 1);
    assert_null(read_bytes(&in, SIZE_MAX));
    assert_int_equal(read_u8(&in), 0);
    assert_true(in.failed);
}

static void a_writer_stays_failed_until_it_is_rewound(void **state)
{
    (void)state;
    uint8_t bytes[2] = {0};
    struct writer out = writer_over(bytes, sizeof(bytes));
    write_u8(&out, 1);
    write_u16(&out, 0xffff);
    write_u8(&out, 2);
    assert_true(out.failed);
    assert_int_equal(bytes[1], 0);
    writer_rewind(&out, 1);
    write_u8(&out, 3);
    assert_false(out.failed);
    assert_int_equal(bytes[1], 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_in_network_order),
        cmocka_unit_test(a_reader_stays_failed),
        cmocka_unit_test(a_writer_stays_failed_until_it_is_rewound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
