/* Linked into each test program, to tell libtest's own report from what the tests print.

   Both go to standard output. But libtest reports from the main thread, and runs each test in a
   thread of its own. So this replaces libc's `write`, and copies to the test runner's descriptor
   only what the main thread of the first process writes, once `main` has begun. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int __real_main(int argc, char **argv, char **variables);

static int channel = -1;
static char *key;
static long main_thread;

/* Removes the variable, also from /proc, so that neither a test nor its children find it. */
static char *take_variable(const char *name) {
    char *value = getenv(name), *copy;
    if (!value) return NULL;
    copy = strdup(value);
    memset(value, 0, strlen(value));
    unsetenv(name);
    return copy;
}

__attribute__((constructor(101))) static void connect_to_runner(void) {
    char *descriptor = take_variable("TEST_RUNNER_EVENTS");
    key = take_variable("TEST_RUNNER_KEY");
    if (descriptor && key) {
        channel = atoi(descriptor);
        fcntl(channel, F_SETFD, FD_CLOEXEC);
    }
    free(descriptor);
}

/* The project's own constructors also run on the main thread, and must not be believed. */
int __wrap_main(int argc, char **argv, char **variables) {
    if (channel >= 0) main_thread = syscall(SYS_gettid);
    return __real_main(argc, argv, variables);
}

/* Each event is the key, a mark and some text. The mark is "." if a line ends there, else "+". */
static void send_events(const char *text, size_t size) {
    while (size) {
        const char *end = memchr(text, '\n', size);
        size_t length = end ? (size_t)(end - text) : size;
        struct iovec parts[] = {
            {key, strlen(key)}, {end ? "." : "+", 1}, {(void *)text, length}, {"\n", 1}};
        if (writev(channel, parts, 4) < 0) return;
        length += end != NULL;
        text += length;
        size -= length;
    }
}

/* Weak, so that a project which defines `write` itself can still be linked. */
__attribute__((weak)) ssize_t write(int descriptor, const void *data, size_t size) {
    ssize_t written = syscall(SYS_write, descriptor, data, size);
    if (descriptor == STDOUT_FILENO && syscall(SYS_gettid) == main_thread) {
        /* If a test has closed standard output, Rust takes everything as written and goes on. */
        if (written < 0 && errno == EBADF) written = (ssize_t)size;
        if (written > 0) send_events(data, (size_t)written);
    }
    return written;
}
