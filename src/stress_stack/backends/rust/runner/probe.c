/* Linked into each test program, to tell libtest's own report from what the tests print.

   Both go to standard output. But libtest reports from the main thread, and runs each test in a
   thread of its own. So this replaces libc's `write`, and copies to the test runner's descriptor
   only what the main thread of the first process writes, once `main` has begun.

   All threads share one buffer in Rust's standard library. A thread that outlives its test can
   flush libtest's words from it, or add its own. So if there is such a thread, the probe ends the
   process. The test runner then gives each test a process of its own, and goes by `main`'s result. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

int __real_main(int argc, char **argv, char **variables);

static int channel = -1;
static char *key;
static long main_thread;
static int is_alone;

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
    is_alone = take_variable("TEST_RUNNER_ALONE") != NULL;
    if (descriptor && key) {
        channel = atoi(descriptor);
        fcntl(channel, F_SETFD, FD_CLOEXEC);
    }
    free(descriptor);
}

/* Each event is the key, a mark and some text. The marks are:
   "." text that ends a line, "+" other text, "!" a thread is left over, "=" `main` returned 0. */
static void send_event(const char *mark, const char *text, size_t size) {
    struct iovec parts[] = {{key, strlen(key)}, {(void *)mark, 1}, {(void *)text, size}, {"\n", 1}};
    if (writev(channel, parts, 4) < 0) return;
}

/* The project's own constructors also run on the main thread, and must not be believed. */
int __wrap_main(int argc, char **argv, char **variables) {
    int status;
    if (channel >= 0) main_thread = syscall(SYS_gettid);
    status = __real_main(argc, argv, variables);
    if (status == 0 && channel >= 0) send_event("=", "", 0);
    return status;
}

/* A thread that was just joined is listed for a moment longer, with the kernel's PF_EXITING. */
static int is_running(const char *thread) {
    char path[320], line[512] = "", *fields;
    unsigned flags = 0;
    int file;
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread);
    if ((file = open(path, O_RDONLY | O_CLOEXEC)) < 0) return 0;
    fields = read(file, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    close(file);
    return fields && sscanf(fields, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 && !(flags & 4);
}

static int has_other_threads(void) {
    struct stat folder;
    struct dirent *entry;
    DIR *threads;
    int found = 0;
    /* The folder has two links of its own, and one for each thread. */
    if (stat("/proc/self/task", &folder) || folder.st_nlink <= 3) return 0;
    if (!(threads = opendir("/proc/self/task"))) return 1;
    while (!found && (entry = readdir(threads))) {
        long thread = atol(entry->d_name);
        found = thread && thread != main_thread && is_running(entry->d_name);
    }
    closedir(threads);
    return found;
}

static void send_text(const char *text, size_t size) {
    while (size) {
        const char *end = memchr(text, '\n', size);
        size_t length = end ? (size_t)(end - text) : size;
        send_event(end ? "." : "+", text, length);
        length += end != NULL;
        text += length;
        size -= length;
    }
}

/* Weak, so that a project which defines `write` itself can still be linked. */
__attribute__((weak)) ssize_t write(int descriptor, const void *data, size_t size) {
    int is_libtests = descriptor == STDOUT_FILENO && syscall(SYS_gettid) == main_thread;
    ssize_t written;
    if (is_libtests && !is_alone && has_other_threads()) {
        send_event("!", "", 0);
        _exit(0);
    }
    written = syscall(SYS_write, descriptor, data, size);
    if (is_libtests) {
        /* If a test has closed standard output, Rust takes everything as written and goes on. */
        if (written < 0 && errno == EBADF) written = (ssize_t)size;
        if (written > 0) send_text(data, (size_t)written);
    }
    return written;
}
