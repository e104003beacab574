/* Linked into each test program, to tell the test runner what happens in it by another way than
   printing. It is compiled with the program's own flags, so it must be both C89 and C++98. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif
int __real_main(int argc, char **argv, char **variables);
int __wrap_main(int argc, char **argv, char **variables);
void __gcov_dump(void) __attribute__((weak));
void __gcov_reset(void) __attribute__((weak));
#ifdef __cplusplus
}
#endif

static int channel = -1;
static pid_t owner;
static char *key, *pause_file, *tripwire, *wanted, *done;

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
    pause_file = take_variable("TEST_RUNNER_PAUSE");
    tripwire = take_variable("TEST_RUNNER_TRIPWIRE");
    wanted = take_variable("TEST_RUNNER_WANTED");
    done = take_variable("TEST_RUNNER_DONE");
    owner = getpid();
    if (descriptor && key) {
        channel = atoi(descriptor);
        fcntl(channel, F_SETFD, FD_CLOEXEC);
    }
    free(descriptor);
}

static int is_followed(void) { return channel >= 0 && getpid() == owner; }

static size_t append(char *line, size_t at, const char *text) {
    size_t end = at + 1000;
    line[at++] = '\t';
    for (; text && *text && at < end; text++)
        line[at++] = (char)(*text == '\n' ? '\v' : *text == '\t' ? ' ' : *text);
    return at;
}

/* An event is one line: the key, and then its fields, each after a tab. */
static void tell(const char *kind, const char *name, const char *file, int number) {
    char line[4096], digits[16];
    size_t size;
    if (!is_followed()) return;
    sprintf(digits, "%d", number);
    size = strlen(strcpy(line, key));
    size = append(line, append(line, size, kind), digits);
    size = append(line, append(line, size, file), name);
    line[size++] = '\n';
    if (write(channel, line, size) < 0) _exit(125);
}

/* With a pause file, the program waits until the test runner has removed it. By then the runner
   has taken the lines that ran and the files that were read. */
static void tell_and_wait(const char *kind, const char *name, const char *file, int number) {
    if (pause_file && is_followed()) {
        if (__gcov_dump) __gcov_dump();
        if (__gcov_reset) __gcov_reset();
        close(open(pause_file, O_CREAT | O_WRONLY, 0600));
    }
    tell(kind, name, file, number);
    while (pause_file && is_followed() && access(pause_file, F_OK) == 0) usleep(500);
}

static void begin(const char *name, const char *file, int line) {
    static int has_begun;
    if (!has_begun++) tell_and_wait("ready", "", "", 0);
    tell("start", name, file, line);
}

static void conclude(const char *outcome, const char *name) {
    fflush(stdout);
    tell_and_wait(outcome, name, "", 0);
}

int __wrap_main(int argc, char **argv, char **variables) {
    int status = __real_main(argc, argv, variables);
    tell("returned", "", "", status & 255);
    return status;
}

#ifdef TEST_RUNNER_UNITY
#include TEST_RUNNER_UNITY

#ifdef __cplusplus
extern "C" {
#endif
void __real_UnityDefaultTestRun(UnityTestFunction test, const char *name, int line);
void __wrap_UnityDefaultTestRun(UnityTestFunction test, const char *name, int line);
#ifdef __cplusplus
}
#endif

static int is_listed(const char *list, const char *name) {
    char line[1024];
    int found = 0;
    FILE *file = fopen(list, "r");
    while (file && !found && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = 0;
        found = strcmp(line, name) == 0;
    }
    if (file) fclose(file);
    return found;
}

static void must_fail(void) { TEST_ASSERT_EQUAL_INT(1, 2); }

static void trip(void) {
    if (TEST_PROTECT()) must_fail();
    tell(Unity.CurrentTestFailed ? "failed" : "passed", tripwire, "", 0);
    Unity.CurrentTestFailed = 0;
    putchar('\n');
}

void __wrap_UnityDefaultTestRun(UnityTestFunction test, const char *name, int line) {
    static int has_tripped;
    UNITY_COUNTER_TYPE failures = Unity.TestFailures, ignores = Unity.TestIgnores;
    if (!tripwire) {
        __real_UnityDefaultTestRun(test, name, line);
        return;
    }
    tell("seen", name, "", 0);
    if ((wanted && !is_listed(wanted, name)) || is_listed(done, name)) return;
    if (!has_tripped++) trip();
    begin(name, Unity.TestFile, line);
    __real_UnityDefaultTestRun(test, name, line);
    conclude(Unity.TestFailures != failures ? "failed"
             : Unity.TestIgnores != ignores ? "skipped"
                                            : "passed",
             name);
}
#endif

#ifdef TEST_RUNNER_GOOGLETEST
#include TEST_RUNNER_GOOGLETEST

namespace {

/* GoogleTest 1.10 brought skipping and tests named at run time, and renamed cases to suites. */
#ifdef GTEST_SKIP
#define SINCE_1_10(now, before) now
#else
#define SINCE_1_10(now, before) before
#endif

std::string name_of(const testing::TestInfo &test) {
    return std::string(test.SINCE_1_10(test_suite_name, test_case_name)()) + "." + test.name();
}

class Listener : public testing::EmptyTestEventListener {
    bool has_failed;

    void OnTestIterationStart(const testing::UnitTest &all, int) {
        for (int s = 0; s < all.SINCE_1_10(total_test_suite_count, total_test_case_count)(); s++) {
            const testing::SINCE_1_10(TestSuite, TestCase) *suite =
                all.SINCE_1_10(GetTestSuite, GetTestCase)(s);
            for (int t = 0; t < suite->total_test_count(); t++) {
                const testing::TestInfo &test = *suite->GetTestInfo(t);
                if (test.should_run()) tell("planned", name_of(test).c_str(), test.file(), test.line());
            }
        }
        tell("seen", "", "", 0);
    }

    void OnTestStart(const testing::TestInfo &test) {
        has_failed = false;
        begin(name_of(test).c_str(), test.file(), test.line());
    }

    void OnTestPartResult(const testing::TestPartResult &part) {
        if (!part.failed()) return;
        has_failed = true;
        tell("failure", part.summary(), part.file_name(), part.line_number());
    }

    void OnTestEnd(const testing::TestInfo &test) {
        std::string name = name_of(test);
        const char *outcome = has_failed || test.result()->Failed() ? "failed"
                              : test.result()->Passed()             ? "passed"
                                                                    : "skipped";
        if (name == tripwire)
            tell(outcome, tripwire, "", 0);
        else
            conclude(outcome, name.c_str());
    }
};

class Tripwire : public testing::Test {
    void TestBody() { EXPECT_EQ(1, 2); }
};

testing::Test *new_tripwire() { return new Tripwire; }

int listen() {
    if (!tripwire) return 0;
    testing::UnitTest::GetInstance()->listeners().Append(new Listener);
#ifdef GTEST_SKIP
    std::string name = tripwire, suite = name.substr(0, name.find('.'));
    testing::RegisterTest(suite.c_str(), tripwire + suite.size() + 1, NULL, NULL, "", 0, new_tripwire);
#endif
    return 0;
}

int listening = listen();

}
#endif
