package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// reader does what the tutorial says, with the sandbox in the place of Google.
type reader struct {
	t *testing.T
	// terminal is the one for commands. The server has another.
	terminal shell
	server   *process
	google   string
	// printed is what the latest block of commands printed.
	printed string
}

// TestTheTutorialWorks takes the commands, the plan, its edit and the expected output from the page. The browser tests
// press its buttons.
func TestTheTutorialWorks(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes the demo and waits for its cloud; make test-all runs it")
	}
	page, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	inFolder(t)
	r := &reader{t: t, terminal: shell{}}
	_, r.google = shell{}.listen(t, "sandbox --op-delay 0s --boot-delay 0s")
	text := strings.NewReplacer("\r\n", "\n", "my-project", "demo-project", "soak: 30s", "soak: 100ms").Replace(string(page))
	for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
		switch language, code := block[1], block[2]; language {
		case "sh":
			r.runAll(code)
		case "text":
			r.expect(code)
		case "yaml":
			r.save(code)
		case "diff":
			r.edit(code)
		default:
			t.Fatalf("cannot follow a block of %s", language)
		}
	}
	r.terminal.run(t, "jobs hello", exitOK, "Create group", "Roll out group", "Destroy group")
	r.terminal.run(t, "destroy hello --yes", exitOK, "nothing to do")
}

func (r *reader) runAll(commands string) {
	r.printed = ""
	for line := range strings.Lines(commands) {
		program, arguments, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case program == "make" || program == "gcloud":
			// The test holds the program already, and the sandbox needs no setting up.
		case program == "export":
			name, value, _ := strings.Cut(arguments, "=")
			r.terminal[name] = strings.ReplaceAll(value, "YOUR-TOKEN", linkToken.FindStringSubmatch(r.server.printed())[1])
		case program != "bin/drover":
			r.t.Fatalf("cannot run %s", line)
		case arguments == "":
			r.server, r.terminal["DROVER_URL"] = shell{}.listen(r.t, "")
		case strings.HasPrefix(arguments, "--project"):
			r.server.stop()
			r.server, r.terminal["DROVER_URL"] = shell{}.listen(r.t, arguments+" --google-endpoint "+r.google)
		default:
			r.printed += r.terminal.run(r.t, arguments, exitOK).printed()
		}
	}
}

func (r *reader) expect(output string) {
	for line := range strings.Lines(output) {
		if !strings.Contains(r.printed, strings.TrimSpace(line)) {
			r.t.Errorf("the tutorial shows %q, but the commands printed:\n%s", line, r.printed)
		}
	}
}

func (r *reader) save(plan string) {
	if err := os.WriteFile("hello.yaml", []byte(plan), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// edit applies a diff of one line.
func (r *reader) edit(diff string) {
	removed, added, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(diff), "-"), "\n+")
	plan, err := os.ReadFile("hello.yaml")
	if err != nil || !strings.Contains(string(plan), removed) {
		r.t.Fatalf("the plan has no line %q: %v", removed, err)
	}
	r.save(strings.Replace(string(plan), removed, added, 1))
}
