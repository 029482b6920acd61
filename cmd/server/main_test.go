package main

import (
	"bytes"
	"context"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// output is a buffer that can be read while a command writes to it.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	written chan struct{}
	// folder is left out of the paths that are printed.
	folder string
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.written <- struct{}{}:
	default:
	}
	return o.text.Write(text)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.folder == "" {
		return o.text.String()
	}
	return strings.ReplaceAll(o.text.String(), o.folder+string(filepath.Separator), "")
}

// process is a command that runs in the test's own process.
type process struct {
	t              *testing.T
	args           []string
	stdout, stderr *output
	interrupt      context.CancelFunc
	ended          chan struct{}
	code           int
}

// shell holds the variables of the commands that it starts. With no DROVER_URL, they must not need a server.
// PWD stands in for the current folder, which a parallel test cannot change.
type shell map[string]string

func (s shell) start(t *testing.T, args ...string) *process {
	t.Helper()
	ctx, interrupt := context.WithCancel(context.WithoutCancel(t.Context()))
	written := make(chan struct{}, 1)
	p := &process{t: t, args: args, interrupt: interrupt, ended: make(chan struct{}),
		stdout: &output{written: written, folder: s["PWD"]}, stderr: &output{written: written, folder: s["PWD"]}}
	for i, arg := range args {
		if _, err := os.Stat(filepath.Join(s["PWD"], arg)); err == nil && s["PWD"] != "" {
			args[i] = filepath.Join(s["PWD"], arg)
		}
	}
	go func() {
		defer close(p.ended)
		p.code = run(ctx, args, newTerminal(strings.NewReader(s["stdin"]), p.stdout, p.stderr, func(name string) string { return s[name] }))
	}()
	t.Cleanup(func() {
		interrupt()
		<-p.ended
	})
	return p
}

// run runs a command to its end, which must be the given exit code, with the given texts among what it printed.
func (s shell) run(t *testing.T, line string, code int, texts ...string) *process {
	t.Helper()
	return s.start(t, strings.Fields(line)...).exits(code, texts...)
}

func (p *process) printed() string { return p.stdout.String() + p.stderr.String() }

func (p *process) exits(code int, texts ...string) *process {
	p.t.Helper()
	<-p.ended
	if p.code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(p.printed(), text) }) {
		p.t.Fatalf("drover %v: want exit %d with %q, got exit %d:\n%s", p.args, code, texts, p.code, p.printed())
	}
	return p
}

func (p *process) prints(text string) *process {
	p.t.Helper()
	for !strings.Contains(p.printed(), text) {
		select {
		case <-p.stdout.written:
		case <-p.ended:
			return p.exits(p.code, text)
		}
	}
	return p
}

// inFolder moves the test to an empty folder, and fills it with files.
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	shell{}.write(t, files...)
}

// write puts files into the shell's folder. They are given as pairs of a name and its content.
func (s shell) write(t *testing.T, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(s["PWD"], files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	inFolder(t)
	for line, text := range map[string]string{
		"aply":                             `Did you mean "apply"?`,
		"apply":                            "needs a FILE",
		"apply --force web.yaml":           "not defined: -force",
		"status one two":                   "takes one NAME",
		"version extra":                    "takes no arguments",
		"destroy web":                      "add --yes",
		"status --url localhost:8080":      "starts with http://",
		"rollback web --revision -1":       "invalid value",
		"sandbox --op-delay 2":             "invalid value",
		"sandbox --groups -1":              "cannot be negative",
		"--listen 8080":                    "HOST:PORT",
		"--project 123456":                 "not a project's ID",
		"--google-endpoint http://[::1]:1": "needs --project",
		"--base-url https://a.example/sub": "cannot have a path",
		"--hook drain":                     "NAME=URL",
		"--hook drain=file:///tmp/x":       "starts with http://",
		"--hook-timeout drain=5m":          "no --hook defines",
		"--listen 127.0.0.1:0 --allow-host drover.internal --token short": "at least 16",
	} {
		if p := (shell{}).run(t, line, exitUsage, text); p.stdout.String() != "" {
			t.Errorf("drover %s wrote to standard output: %s", line, p.stdout)
		}
	}
	shell{"DROVER_OP_DELAY": "soon"}.run(t, "sandbox", exitUsage, "DROVER_OP_DELAY")
	if left, _ := filepath.Glob("*"); len(left) > 0 {
		t.Errorf("wrong usage left %v behind", left)
	}
}

func TestHelpAndVersionSucceed(t *testing.T) {
	shell{}.run(t, "--help", exitOK, "destroy FILE|NAME")
	shell{}.run(t, "help apply", exitOK, "--dry-run", "DROVER_DRY_RUN")
	shell{}.run(t, "version", exitOK, "drover ")
	if p := (shell{"DROVER_TOKEN": "a-secret"}).run(t, "serve -h", exitOK, "DROVER_TOKEN"); strings.Contains(p.printed(), "a-secret") {
		t.Error("the help shows the token")
	}
}

func TestFlagsOverrideVariablesAndMayFollowArguments(t *testing.T) {
	f := newFlags()
	projects, hosts, dry, hooks := f.names("project", ""), f.names("allow-host", ""), f.Bool("dry-run", false, ""), newHookFlags(f)
	variables := shell{
		"DROVER_PROJECT": "ignored", "DROVER_ALLOW_HOST": "a.example, b.example\r\n", "DROVER_HOOK_TIMEOUT": "drain=5m",
		"DROVER_HOOK": "drain=http://hooks.example/drain?roles=a,b\ncheck=https://hooks.example/check",
	}
	arguments, err := f.read(strings.Fields("one --project p1 two --project=p2,p1 --dry-run -- --three"), func(name string) string { return variables[name] })
	if err != nil || !*dry || !slices.Equal(arguments, []string{"one", "two", "--three"}) ||
		!slices.Equal(*projects, []string{"p1", "p2"}) || !slices.Equal(*hosts, []string{"a.example", "b.example"}) {
		t.Errorf("got %q, projects %q, hosts %q, %v", arguments, *projects, *hosts, err)
	}
	defined, err := hooks.resolve()
	if err != nil || len(defined) != 2 || defined[0].URL != "http://hooks.example/drain?roles=a,b" || defined[0].Timeout.Minutes() != 5 {
		t.Errorf("got hooks %+v, %v", defined, err)
	}
}

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	var shown bytes.Buffer
	if _, err := newTerminal(nil, &shown, nil, nil).out.Write([]byte("a\x1b[2J\u009b\tb\r\nZürich")); err != nil || shown.String() != "a�[2J�\tb\nZürich" {
		t.Errorf("got %q, %v", &shown, err)
	}
}

func TestEveryCommandIsListedOnceAndExplainsItsFlags(t *testing.T) {
	for i, c := range commands {
		if slices.ContainsFunc(commands[:i], func(other command) bool { return other.name == c.name }) {
			t.Errorf("%s is listed twice", c.name)
		}
		f := newFlags()
		c.define(f)
		f.VisitAll(func(option *flag.Flag) {
			if option.Usage == "" {
				t.Errorf("the help of %s says nothing of --%s", c.name, option.Name)
			}
		})
	}
}

func TestTheManualsNameOnlyCommandsAndFlagsThatExist(t *testing.T) {
	shown, flagged := regexp.MustCompile("(?m)(?:^|`|run: )(?:bin/)?drover ([a-z][a-z-]*)([^`\n]*)"), regexp.MustCompile(` --([a-z-]+)`)
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		manual, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range shown.FindAllStringSubmatch(string(manual), -1) {
			help := shell{}.run(t, line[1]+" --help", exitOK).printed()
			for _, option := range flagged.FindAllStringSubmatch(line[2], -1) {
				if option[1] != "help" && !strings.Contains(help, "--"+option[1]+" ") {
					t.Errorf("%s gives drover %s the flag --%s", page, line[1], option[1])
				}
			}
		}
	}
}
