"""python3 hello.py QUEUE"""
import ctypes as c
import os
import sys

lib = c.CDLL("libsteadq.so.1")
lib.steadq_last_error.restype = c.c_char_p


def check(code):
    if code != 0:
        sys.exit(f"steadq: {lib.steadq_last_error().decode(errors='replace')}")


queue, lease, reader = c.c_void_p(), c.c_void_p(), c.c_void_p()
check(lib.steadq_open_with(os.fsencode(sys.argv[1]), None, c.byref(queue)))

message = b"hello from Python"
check(lib.steadq_enqueue(queue, message, c.c_size_t(len(message)), b"text/plain", 3, None))

payload, length = c.create_string_buffer(64), c.c_size_t()
check(lib.steadq_lease(queue, c.c_uint64(30 * 10**9), c.byref(lease)))
check(lib.steadq_lease_open_reader(queue, lease, c.byref(reader)))
check(lib.steadq_reader_read(reader, payload, c.c_size_t(len(payload)), c.c_uint64(0), c.byref(length)))
print(payload.raw[: length.value].decode())
check(lib.steadq_ack(queue, lease))

lib.steadq_reader_free(reader)
lib.steadq_lease_free(lease)
lib.steadq_close(queue)
