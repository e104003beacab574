package stressstack;

import static org.junit.platform.engine.TestExecutionResult.Status.*;

import java.io.*;
import java.lang.reflect.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import org.junit.platform.engine.*;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.*;
import org.junit.platform.launcher.core.*;

/** Runs the classes of a plan one by one, and tells the supervisor of each test on its pipe. */
public final class TestLauncher implements TestExecutionListener, PostDiscoveryFilter {
    private static final String[] ASSERTIONS = {
        "org.junit.Assert", "org.junit.jupiter.api.Assertions"};

    private final Map<String, Set<String>> plan = new HashMap<>();
    private final OutputStream events;
    /** By JUnit's own id: ours for each test that is to run. */
    private final Map<String, String> ids = new HashMap<>();
    private final Map<String, Integer> namesakes = new HashMap<>();
    private final Set<TestIdentifier> ended = new HashSet<>();
    private TestPlan tests;
    private String className, path;

    private TestLauncher(Path file) throws IOException {
        for (String line : Files.readAllLines(file)) {
            String[] step = line.split("\t", 2);
            planned(step[0]).add(step[1]);
            // JUnit finds a parametrized test's rows only as it runs them, so they go together.
            if (step[0].matches("run|omit"))
                planned(step[0]).add(step[1].replaceAll("(\\[\\d+\\])+$", ""));
        }
        // It holds the key, which the code under test must not find.
        Files.delete(file);
        events = new FileOutputStream("/proc/self/fd/" + System.getenv("TEST_RUNNER_EVENTS"));
    }

    public static void main(String[] arguments) throws IOException {
        new TestLauncher(Paths.get(arguments[0])).runAll();
        // A test may have left a thread running, or a shutdown hook that waits.
        Runtime.getRuntime().halt(0);
    }

    private void runAll() {
        // Each call moves the sequence of identity hashes on, and with it the order of sets.
        int seed = Integer.parseInt(planned("seed").iterator().next());
        for (int count = 0; count < seed; count++) new Object().hashCode();
        Launcher launcher = LauncherFactory.create();
        // The engines start here, so that no test is charged for it.
        launcher.execute(request(Object.class));
        for (String entry : planned("class")) {
            className = entry.split("\t")[0];
            path = entry.split("\t")[1];
            send("entered", className);
            String problem = "";
            try {
                Class<?> type = Class.forName(className, false, ClassLoader.getSystemClassLoader());
                // An inner class is run with the class around it.
                boolean isInner =
                    type.getEnclosingClass() != null && !Modifier.isStatic(type.getModifiers());
                if (!isInner && !Modifier.isAbstract(type.getModifiers()))
                    launcher.execute(request(type), this);
            } catch (Throwable error) {
                problem = message(error);
            }
            sendLines("");
            checkAssertions();
            send("left", problem);
        }
    }

    private LauncherDiscoveryRequest request(Class<?> type) {
        LauncherDiscoveryRequestBuilder request =
            LauncherDiscoveryRequestBuilder.request()
                .selectors(DiscoverySelectors.selectClass(type))
                .configurationParameter("junit.jupiter.execution.parallel.enabled", "false")
                .configurationParameter(
                    "junit.jupiter.execution.order.random.seed", planned("seed").iterator().next())
                .filters(this);
        List<String> tags = new ArrayList<>(planned("tag")),
                     excluded = new ArrayList<>(planned("exclude-tag"));
        if (!tags.isEmpty()) request.filters(TagFilter.includeTags(tags));
        if (!excluded.isEmpty()) request.filters(TagFilter.excludeTags(excluded));
        return request.build();
    }

    @Override
    public FilterResult apply(TestDescriptor test) {
        if (test.isRoot() || !test.getChildren().isEmpty()) return FilterResult.included("");
        String id = ids.computeIfAbsent(
            test.getUniqueId().toString(), key -> newId(TestIdentifier.from(test)));
        boolean isWanted = planned("run").isEmpty() || planned("run").contains(id);
        return FilterResult.includedIf(isWanted && !planned("omit").contains(id));
    }

    @Override
    public void testPlanExecutionStarted(TestPlan tests) {
        this.tests = tests;
    }

    @Override
    public synchronized void executionStarted(TestIdentifier test) {
        if (test.isTest()) {
            sendLines("");
            send("started", id(test));
        }
    }

    @Override
    public synchronized void executionSkipped(TestIdentifier test, String reason) {
        report(test, "skipped", String.valueOf(reason), false);
    }

    @Override
    public synchronized void executionFinished(TestIdentifier test, TestExecutionResult result) {
        Throwable error = result.getThrowable().orElse(null);
        String outcome = result.getStatus() == SUCCESSFUL ? "passed"
            : result.getStatus() == ABORTED               ? "skipped"
                                                          : "failed";
        if (result.getStatus() == FAILED && error != null) print(test, error);
        if (test.isTest()) {
            ended.add(test);
            sendLines(id(test));
            send("finished", id(test), outcome, String.valueOf(failureLine(test, error)),
                message(error));
        } else if (result.getStatus() != SUCCESSFUL) {
            report(test, outcome.replace("failed", "errored"), message(error),
                result.getStatus() == FAILED);
        }
    }

    /** Gives one outcome to the tests in a container, such as a class whose set-up failed. */
    private void report(TestIdentifier test, String outcome, String message, boolean overrules) {
        for (TestIdentifier child : tests.getChildren(test))
            report(child, outcome, message, overrules);
        if (tests.getChildren(test).isEmpty() && (ended.add(test) || overrules)) {
            send("started", id(test));
            send("finished", id(test), outcome, "0", message);
        }
    }

    private String id(TestIdentifier test) {
        return ids.computeIfAbsent(test.getUniqueId(), key -> newId(test));
    }

    private String newId(TestIdentifier test) {
        MethodSource method = methodOf(test);
        String owner = method == null ? className : method.getClassName();
        String file = path.replaceAll(".*/|\\.java$", "");
        // A suite's class comes first, since two suites in one file may hold the same test.
        String classes = simple(className)
            + (owner.startsWith(className) ? owner.substring(className.length())
                                           : "$" + simple(owner));
        String place = (classes + "$").replace("$", "::");
        String name =
            scrubbed(test.getLegacyReportingName()).replaceFirst("^([^\\[(]*)\\(\\)", "$1");
        String id = path
            + "::" + place.substring(place.startsWith(file + "::") ? file.length() + 2 : 0)
            + name.replace("\n", "\\n")
                  .replace("\t", "\\t")
                  .replace("\r", "\\r")
                  .replaceAll("[\\p{Cc}\\p{Cs}]", "?");
        int count = namesakes.merge(id, 1, Integer::sum);
        return count == 1 ? id : id + "[" + count + "]";
    }

    /** The tripwire: an agent or reflection may have made the assertions accept anything. */
    private void checkAssertions() {
        for (String name : ASSERTIONS) {
            try {
                Class.forName(name)
                    .getMethod("assertEquals", long.class, long.class)
                    .invoke(null, 1L, 2L);
                send("tripwire_passed");
            } catch (ReflectiveOperationException expected) {
                continue;
            }
        }
    }

    private void sendLines(String test) {
        String own = LineHits.take(), whileLoading = LineHits.takeWhileLoading();
        if (!own.isEmpty()) send("lines", test, own);
        if (!whileLoading.isEmpty()) send("lines", "", whileLoading);
    }

    private synchronized void send(String... fields) {
        StringBuilder line = new StringBuilder(planned("key").iterator().next());
        for (String field : fields)
            line.append('\t').append(field.replace('\t', ' ').replace('\n', '\u001f'));
        try {
            events.write(line.append('\n').toString().getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            Runtime.getRuntime().halt(70);
        }
    }

    private Set<String> planned(String verb) {
        return plan.computeIfAbsent(verb, key -> new LinkedHashSet<>());
    }

    private void print(TestIdentifier test, Throwable error) {
        System.err.println(
            "FAILED " + (test.isTest() ? id(test) : className) + "\n" + message(error));
        Arrays.stream(error.getStackTrace())
            .filter(frame
                -> !frame.getClassName().matches(
                    "(org\\.junit|junit|java|jdk|sun|stressstack)\\..*"))
            .limit(8)
            .forEach(frame -> System.err.println("    at " + frame));
    }

    private static int failureLine(TestIdentifier test, Throwable error) {
        MethodSource method = methodOf(test);
        int line = 0;
        for (StackTraceElement frame :
            error == null || method == null ? new StackTraceElement[0] : error.getStackTrace()) {
            boolean isOwn = frame.getClassName().equals(method.getClassName());
            if (isOwn && frame.getMethodName().equals(method.getMethodName()))
                line = frame.getLineNumber();
        }
        return Math.max(line, 0);
    }

    /** With its first cause, which a framework's own exception would hide. */
    private static String message(Throwable error) {
        if (error == null) return "";
        Throwable cause = error;
        for (int depth = 0; depth < 20 && cause.getCause() != null; depth++)
            cause = cause.getCause();
        String text = shortened(error.toString(), cause == error ? 900 : 450);
        boolean isTold =
            cause == error || error instanceof AssertionError && cause.getMessage() == null;
        return scrubbed(isTold ? text : text + "\nCaused by: " + shortened(cause.toString(), 450));
    }

    private static String shortened(String text, int most) {
        return text.length() <= most ? text : text.substring(0, most) + "...";
    }

    /** Without the identity hashes and the numbers of lambdas, which differ from run to run. */
    private static String scrubbed(String text) {
        return text.replaceAll("\\$\\$Lambda[$/][\\w/]+", "\\$\\$Lambda")
            .replaceAll("(?<=[\\w;])@[0-9a-f]{5,8}\\b", "");
    }

    private static MethodSource methodOf(TestIdentifier test) {
        return (MethodSource) test.getSource().filter(MethodSource.class ::isInstance).orElse(null);
    }

    private static String simple(String className) {
        return className.substring(className.lastIndexOf('.') + 1);
    }
}
