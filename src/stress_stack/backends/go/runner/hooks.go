// This file is compiled into the standard library's testing package: overlay.py adds it, and
// the calls to it. Without a plan it does nothing, so a test binary that a test starts is plain.

package testing

import (
	"fmt"
	openings "internal/testlog"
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
	kitMostStack   = 256 << 20
	kitMostStacks  = 5
	kitMostMessage = 4000
)

// A kitTest is a test that is reported. The subtests of an unnamed subtest count as part of it.
type kitTest struct {
	id      string
	parent  *kitTest
	origin  runtime.Frame // of the top-level function
	owner   *common
	unnamed bool
	said    string
	failed  bool
	message string
	line    int
}

type kitFile struct {
	path   string
	counts []uint32
}

type kitRun struct {
	sync.Mutex
	key        string
	descriptor int
	plan       map[string]bool
	tests      map[*common]*kitTest
	current    *kitTest
	last       string // the test that lines are counted for; "" before the first
	example    *kitTest
	files      []kitFile
	stacks     int
}

var (
	kit        = kitStart()
	kitEscapes = strings.NewReplacer("\n", "\x1f", "\t", "\x1e")
)

func kitStart() *kitRun {
	path := os.Getenv("KIT_PLAN")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	os.Remove(path)
	lines := strings.Split(string(text), "\n")
	k := &kitRun{key: lines[0], plan: map[string]bool{}, tests: map[*common]*kitTest{}}
	for _, line := range lines[1:] {
		k.plan[line] = true
	}
	k.descriptor, _ = strconv.Atoi(os.Getenv("KIT_EVENTS"))
	syscall.CloseOnExec(k.descriptor)
	os.Unsetenv("KIT_PLAN")
	os.Unsetenv("KIT_EVENTS")
	os.Unsetenv("TEST_RUNNER_EVENTS")
	debug.SetMaxStack(kitMostStack)
	openings.SetLogger(kitReads{k})
	return k
}

// The methods of kitRun need its lock.

func (k *kitRun) send(fields ...string) {
	for i, field := range fields {
		fields[i] = kitEscapes.Replace(field)
	}
	for rest := []byte(k.key + "\t" + strings.Join(fields, "\t") + "\n"); len(rest) > 0; {
		n, err := syscall.Write(k.descriptor, rest)
		if err == nil {
			rest = rest[n:]
		} else if err != syscall.EINTR {
			return
		}
	}
}

func (k *kitRun) turnTo(test *kitTest) {
	if test == k.current {
		return
	}
	k.sendCounts()
	if k.current = test; test == nil {
		k.send("run", "")
		return
	}
	k.last = test.id
	k.send("run", test.id)
}

func (k *kitRun) sendCounts() {
	for _, file := range k.files {
		var blocks []string
		for block, count := range file.counts {
			if count != 0 {
				file.counts[block] = 0
				blocks = append(blocks, strconv.Itoa(block))
			}
		}
		if blocks != nil {
			k.send("cover", k.last, file.path, strings.Join(blocks, " "))
		}
	}
}

func (k *kitRun) fail(test *kitTest, message string, c *common) {
	if test.failed {
		return
	}
	stack := make([]uintptr, 200)
	line := test.lineIn(stack[:runtime.Callers(2, stack)])
	for ; line == 0 && c != nil; c = c.parent {
		line = test.lineIn(c.creator)
	}
	if len(message) > kitMostMessage {
		message = message[:kitMostMessage]
	}
	for ; test != nil && !test.failed; test = test.parent {
		test.failed, test.message, test.line = true, message, line
	}
}

func (k *kitRun) end(test *kitTest, outcome string) {
	k.send("end", test.id, outcome, strconv.Itoa(test.line), test.message)
	if k.current == test {
		k.turnTo(test.parent)
	}
}

func (test *kitTest) lineIn(stack []uintptr) int {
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

// kitChoose returns nil for a function that the plan leaves out.
func kitChoose(name string, function any) *kitTest {
	entry := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	file, line := entry.FileLine(entry.Entry())
	base := filepath.Base(file)
	id := base + "::" + name
	if kit.plan["omit "+id] || !(kit.plan["run "+id] || kit.plan["run "+base]) {
		return nil
	}
	kit.Lock()
	defer kit.Unlock()
	kit.send("found", id, strconv.Itoa(line))
	return &kitTest{id: id, origin: runtime.Frame{Function: entry.Name(), File: file, Line: line}}
}

// kitSuite follows only the generated main's tests: any code can start a suite of its own.
func kitSuite(tests *[]InternalTest, targets *[]InternalFuzzTarget, examples *[]InternalExample) {
	caller, _, _, _ := runtime.Caller(2)
	if kit == nil || runtime.FuncForPC(caller).Name() != "main.main" {
		return
	}
	allTests, allTargets, allExamples := *tests, *targets, *examples
	*tests, *targets, *examples = nil, nil, nil
	for _, each := range allTests {
		if test, f := kitChoose(each.Name, each.F), each.F; test != nil {
			each.F = func(t *T) { kitFollow(&t.common, test, func() { f(t) }) }
			*tests = append(*tests, each)
		}
	}
	for _, each := range allTargets {
		if test, fn := kitChoose(each.Name, each.Fn), each.Fn; test != nil {
			each.Fn = func(f *F) { kitFollow(&f.common, test, func() { fn(f) }) }
			*targets = append(*targets, each)
		}
	}
	for _, each := range allExamples {
		if test, f := kitChoose(each.Name, each.F), each.F; test != nil {
			each.F = func() { kitRunExample(test, f) }
			*examples = append(*examples, each)
		}
	}
}

func kitSubtest(t *T, fn func(*T)) func(*T) {
	if kit == nil {
		return fn
	}
	kit.Lock()
	defer kit.Unlock()
	parent := kit.tests[t.parent]
	if parent == nil {
		return fn
	}
	test := parent
	if own := strings.TrimPrefix(t.name, t.parent.name); own != "" && !parent.unnamed {
		unnamed := strings.HasPrefix(own, "/#")
		test = &kitTest{id: parent.id + own, parent: parent, origin: parent.origin, unnamed: unnamed}
	}
	return func(t *T) { kitFollow(&t.common, test, func() { fn(t) }) }
}

func kitFollow(c *common, test *kitTest, body func()) {
	kit.Lock()
	if test.owner == nil {
		test.owner = c
	}
	kit.tests[c] = test
	kit.turnTo(test)
	kit.Unlock()
	if kit.plan["fail "+test.id] {
		c.Error("it ended the test process")
		return
	}
	kitSurvive(body, func(message string) {
		kit.Lock()
		kit.fail(test, message, c)
		kit.Unlock()
		c.Fail()
	})
}

// kitSurvive turns a panic into a failure. recover alone can't tell panic(nil) from a return.
func kitSurvive(body func(), fail func(message string)) {
	returned, failed := false, false
	func() {
		defer func() {
			if cause := recover(); cause != nil {
				failed = true
				message := fmt.Sprint("panic: ", cause)
				kitShowStack(message)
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

func kitShowStack(message string) {
	kit.Lock()
	kit.stacks++
	shown := kit.stacks <= kitMostStacks
	kit.Unlock()
	if shown {
		fmt.Fprintf(os.Stderr, "%s\n%s\n", message, debug.Stack())
	}
}

// kitWith calls then under the lock, if c is followed.
func kitWith(c *common, then func(*kitTest)) {
	if kit == nil {
		return
	}
	kit.Lock()
	defer kit.Unlock()
	if test := kit.tests[c]; test != nil {
		then(test)
	}
}

func kitResume(c *common) { kitWith(c, func(test *kitTest) { kit.turnTo(test) }) }

// kitLeftOut is for a subtest that a flag filters out: any init function can set one.
func kitLeftOut(c *common) { kitWith(c, func(test *kitTest) { kit.send("skip", test.id) }) }

func kitLog(c *common, text string) { kitWith(c, func(test *kitTest) { test.said = text }) }

func kitFail(c *common) { kitWith(c, func(test *kitTest) { kit.fail(test, test.said, c) }) }

func kitReport(c *common) {
	failed, skipped := c.Failed(), c.Skipped()
	honest := kit == nil || c.level > 1 || kitTripwireFails()
	kitWith(c, func(test *kitTest) {
		delete(kit.tests, c)
		if !honest {
			kit.send("tripwire")
		}
		switch {
		case test.owner != c:
			if skipped {
				kit.send("skip", test.id)
			}
		case failed || test.failed:
			kit.end(test, "failed")
		case skipped:
			test.message = test.said
			kit.end(test, "skipped")
		default:
			kit.end(test, "passed")
		}
	})
}

// kitTripwireFails is false once the machine code of T's methods has been patched.
func kitTripwireFails() bool {
	for _, fail := range []func(TB){TB.Fail, func(t TB) { t.Error() }, func(t TB) { t.Errorf("") }} {
		tripwire := new(T)
		if fail(tripwire); !tripwire.failed {
			return false
		}
	}
	return true
}

func kitRunExample(test *kitTest, body func()) {
	kit.Lock()
	kit.example = test
	kit.turnTo(test)
	kit.Unlock()
	kitSurvive(body, func(message string) {
		kit.Lock()
		defer kit.Unlock()
		kit.fail(test, message, nil)
	})
}

func kitReportExample(example *InternalExample, printed string, passed *bool) {
	if kit == nil {
		return
	}
	kit.Lock()
	defer kit.Unlock()
	test := kit.example
	// An example may run examples of its own.
	if test == nil || !strings.HasSuffix(test.id, "::"+example.Name) {
		return
	}
	kit.example = nil
	if *passed = *passed && !test.failed; *passed {
		kit.end(test, "passed")
		return
	}
	kit.fail(test, fmt.Sprintf("it prints %q, not %q", printed, example.Output), nil)
	if test.line == 0 {
		test.line = test.origin.Line
	}
	kit.end(test, "failed")
}

func kitOver() {
	if kit != nil {
		kit.Lock()
		defer kit.Unlock()
		kit.sendCounts()
		kit.send("over")
	}
}

// KitCover is called by each source file that was instrumented.
func KitCover(path string, counts []uint32) {
	if kit != nil {
		kit.Lock()
		defer kit.Unlock()
		kit.files = append(kit.files, kitFile{path, counts})
	}
}

type kitReads struct{ *kitRun }

func (kitReads) Getenv(string) {}
func (kitReads) Stat(string)   {}
func (kitReads) Chdir(string)  {}

func (k kitReads) Open(name string) {
	if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
		return
	}
	if path, err := filepath.Abs(name); err == nil {
		k.Lock()
		defer k.Unlock()
		k.send("read", k.last, path)
	}
}
