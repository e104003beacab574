// This file is compiled into the standard library's testing package: overlay.py adds it, and
// the calls to it. It sends events to framework.py. Without a plan it does nothing, so a test
// binary that a test starts behaves as usual.

package testing

import (
	"fmt"
	accesses "internal/testlog" // The package has a variable named testlog.
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const (
	// The default of 1 GB would let endless recursion use up the sandbox's memory.
	runnerMostStack   = 256 << 20
	runnerMostStacks  = 5
	runnerMostMessage = 4000
)

// A runnerTest is a test that is reported. The subtests of an unnamed subtest count as part of it.
type runnerTest struct {
	id      string
	parent  *runnerTest
	origin  runtime.Frame // of the top-level function
	owner   *common
	unnamed bool
	said    string
	failed  bool
	message string
	line    int
}

type runnerFile struct {
	path   string
	counts []uint32
}

type runnerState struct {
	sync.Mutex
	key        string
	descriptor int
	plan       map[string]bool
	tests      map[*common]*runnerTest
	current    *runnerTest
	last       string // the test that lines are counted for; "" before the first
	example    *runnerTest
	files      []runnerFile
	stacks     int
}

var (
	runner        = runnerStart()
	runnerEscapes = strings.NewReplacer("\n", "\x1f", "\t", "\x1e")
)

func runnerStart() *runnerState {
	path := os.Getenv("TEST_RUNNER_PLAN")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	os.Remove(path)
	lines := strings.Split(string(text), "\n")
	r := &runnerState{key: lines[0], plan: map[string]bool{}, tests: map[*common]*runnerTest{}}
	for _, line := range lines[1:] {
		r.plan[line] = true
	}
	r.descriptor, _ = strconv.Atoi(os.Getenv("TEST_RUNNER_EVENTS"))
	syscall.CloseOnExec(r.descriptor)
	os.Unsetenv("TEST_RUNNER_PLAN")
	os.Unsetenv("TEST_RUNNER_EVENTS")
	debug.SetMaxStack(runnerMostStack)
	accesses.SetLogger(runnerReads{r})
	return r
}

// The caller of any of these methods must hold the lock.

func (r *runnerState) send(fields ...string) {
	for i, field := range fields {
		fields[i] = runnerEscapes.Replace(field)
	}
	for rest := []byte(r.key + "\t" + strings.Join(fields, "\t") + "\n"); len(rest) > 0; {
		n, err := syscall.Write(r.descriptor, rest)
		if err == nil {
			rest = rest[n:]
		} else if err != syscall.EINTR {
			return
		}
	}
}

func (r *runnerState) turnTo(test *runnerTest) {
	if test == r.current {
		return
	}
	r.sendCounts()
	if r.current = test; test != nil {
		r.last = test.id
		r.send("started", test.id)
	}
}

func (r *runnerState) sendCounts() {
	for _, file := range r.files {
		var blocks []string
		for block, count := range file.counts {
			if count != 0 {
				file.counts[block] = 0
				blocks = append(blocks, strconv.Itoa(block))
			}
		}
		if blocks != nil {
			r.send("lines", r.last, file.path, strings.Join(blocks, " "))
		}
	}
}

func (r *runnerState) fail(test *runnerTest, message string, c *common) {
	if test.failed {
		return
	}
	stack := make([]uintptr, 200)
	line := test.lineIn(stack[:runtime.Callers(2, stack)])
	for ; line == 0 && c != nil; c = c.parent {
		line = test.lineIn(c.creator)
	}
	if len(message) > runnerMostMessage {
		message = message[:runnerMostMessage]
	}
	for ; test != nil && !test.failed; test = test.parent {
		test.failed, test.message, test.line = true, message, line
	}
}

func (r *runnerState) end(test *runnerTest, outcome string) {
	r.send("finished", test.id, outcome, strconv.Itoa(test.line), test.message)
	if r.current == test {
		r.turnTo(test.parent)
	}
}

func (test *runnerTest) lineIn(stack []uintptr) int {
	frames := runtime.CallersFrames(stack)
	for more := len(stack) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inside := strings.HasPrefix(frame.Function+".", test.origin.Function+".")
		if inside && frame.File == test.origin.File && frame.Line >= test.origin.Line {
			return frame.Line
		}
	}
	return 0
}

// runnerChoose returns nil for a function that the plan leaves out.
func runnerChoose(name string, function any) *runnerTest {
	entry := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	file, line := entry.FileLine(entry.Entry())
	base := filepath.Base(file)
	id := base + "::" + name
	if runner.plan["omit "+id] || !(runner.plan["run "+id] || runner.plan["run "+base]) {
		return nil
	}
	runner.Lock()
	defer runner.Unlock()
	runner.send("found", id, strconv.Itoa(line))
	return &runnerTest{id: id, origin: runtime.Frame{Function: entry.Name(), File: file, Line: line}}
}

// runnerSuite follows only the tests of the generated main, since any code can start a suite.
func runnerSuite(tests *[]InternalTest, targets *[]InternalFuzzTarget, examples *[]InternalExample) {
	caller, _, _, _ := runtime.Caller(2)
	if runner == nil || runtime.FuncForPC(caller).Name() != "main.main" {
		return
	}
	allTests, allTargets, allExamples := *tests, *targets, *examples
	*tests, *targets, *examples = nil, nil, nil
	for _, each := range allTests {
		if test, f := runnerChoose(each.Name, each.F), each.F; test != nil {
			each.F = func(t *T) { runnerFollow(&t.common, test, func() { f(t) }) }
			*tests = append(*tests, each)
		}
	}
	for _, each := range allTargets {
		if test, fn := runnerChoose(each.Name, each.Fn), each.Fn; test != nil {
			each.Fn = func(f *F) { runnerFollow(&f.common, test, func() { fn(f) }) }
			*targets = append(*targets, each)
		}
	}
	for _, each := range allExamples {
		if test, f := runnerChoose(each.Name, each.F), each.F; test != nil {
			each.F = func() { runnerRunExample(test, f) }
			*examples = append(*examples, each)
		}
	}
}

func runnerSubtest(t *T, fn func(*T)) func(*T) {
	if runner == nil {
		return fn
	}
	runner.Lock()
	defer runner.Unlock()
	parent := runner.tests[t.parent]
	if parent == nil {
		return fn
	}
	test := parent
	if own := strings.TrimPrefix(t.name, t.parent.name); own != "" && !parent.unnamed {
		unnamed := strings.HasPrefix(own, "/#")
		test = &runnerTest{id: parent.id + own, parent: parent, origin: parent.origin, unnamed: unnamed}
	}
	return func(t *T) { runnerFollow(&t.common, test, func() { fn(t) }) }
}

func runnerFollow(c *common, test *runnerTest, body func()) {
	runner.Lock()
	if test.owner == nil {
		test.owner = c
	}
	runner.tests[c] = test
	runner.turnTo(test)
	runner.Unlock()
	if runner.plan["fail "+test.id] {
		c.Error("it ended the test process")
		return
	}
	runnerSurvive(body, func(message string) {
		runner.Lock()
		runner.fail(test, message, c)
		runner.Unlock()
		c.Fail()
	})
}

// runnerSurvive turns a panic into a failure. recover alone can't tell panic(nil) from a return.
func runnerSurvive(body func(), fail func(message string)) {
	returned, failed := false, false
	func() {
		defer func() {
			if cause := recover(); cause != nil {
				failed = true
				message := fmt.Sprint("panic: ", cause)
				runnerShowStack(message)
				fail(message)
			}
		}()
		body()
		returned = true
	}()
	if !returned && !failed {
		fail("panic: nil")
	}
}

func runnerShowStack(message string) {
	runner.Lock()
	runner.stacks++
	shown := runner.stacks <= runnerMostStacks
	runner.Unlock()
	if shown {
		fmt.Fprintf(os.Stderr, "%s\n%s\n", message, debug.Stack())
	}
}

// runnerWith calls then under the lock, if c is followed.
func runnerWith(c *common, then func(*runnerTest)) {
	if runner == nil {
		return
	}
	runner.Lock()
	defer runner.Unlock()
	if test := runner.tests[c]; test != nil {
		then(test)
	}
}

func runnerResume(c *common) { runnerWith(c, func(test *runnerTest) { runner.turnTo(test) }) }

// runnerLeftOut is for a subtest that a flag filters out: any init function can set one.
func runnerLeftOut(c *common) { runnerWith(c, func(test *runnerTest) { runner.send("skip", test.id) }) }

func runnerLog(c *common, text string) { runnerWith(c, func(test *runnerTest) { test.said = text }) }

func runnerFail(c *common) { runnerWith(c, func(test *runnerTest) { runner.fail(test, test.said, c) }) }

func runnerReport(c *common) {
	failed, skipped := c.Failed(), c.Skipped()
	honest := runner == nil || c.level > 1 || runnerTripwireFails()
	runnerWith(c, func(test *runnerTest) {
		delete(runner.tests, c)
		if !honest {
			runner.send("tripwire_passed")
		}
		switch {
		case test.owner != c:
			if skipped {
				runner.send("skip", test.id)
			}
		case failed || test.failed:
			runner.end(test, "failed")
		case skipped:
			test.message = test.said
			runner.end(test, "skipped")
		default:
			runner.end(test, "passed")
		}
	})
}

// runnerTripwireFails is false once the machine code of T's methods has been patched.
func runnerTripwireFails() bool {
	for _, fail := range []func(TB){TB.Fail, func(t TB) { t.Error() }, func(t TB) { t.Errorf("") }} {
		tripwire := new(T)
		if fail(tripwire); !tripwire.failed {
			return false
		}
	}
	return true
}

func runnerRunExample(test *runnerTest, body func()) {
	runner.Lock()
	runner.example = test
	runner.turnTo(test)
	runner.Unlock()
	runnerSurvive(body, func(message string) {
		runner.Lock()
		defer runner.Unlock()
		runner.fail(test, message, nil)
	})
}

func runnerReportExample(example *InternalExample, printed string, passed *bool) {
	if runner == nil {
		return
	}
	runner.Lock()
	defer runner.Unlock()
	test := runner.example
	// An example may run examples of its own.
	if test == nil || !strings.HasSuffix(test.id, "::"+example.Name) {
		return
	}
	runner.example = nil
	if *passed = *passed && !test.failed; *passed {
		runner.end(test, "passed")
		return
	}
	runner.fail(test, fmt.Sprintf("it prints %q, not %q", printed, example.Output), nil)
	if test.line == 0 {
		test.line = test.origin.Line
	}
	runner.end(test, "failed")
}

func runnerOver() {
	if runner != nil {
		runner.Lock()
		defer runner.Unlock()
		runner.sendCounts()
		runner.send("over")
	}
}

// RunnerCover is called by each source file that was instrumented.
func RunnerCover(path string, counts []uint32) {
	if runner != nil {
		runner.Lock()
		defer runner.Unlock()
		runner.files = append(runner.files, runnerFile{path, counts})
	}
}

type runnerReads struct{ *runnerState }

func (runnerReads) Getenv(string) {}
func (runnerReads) Stat(string)   {}
func (runnerReads) Chdir(string)  {}

func (r runnerReads) Open(name string) {
	if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
		return
	}
	if path, err := filepath.Abs(name); err == nil {
		r.Lock()
		defer r.Unlock()
		r.send("read", r.last, path)
	}
}
