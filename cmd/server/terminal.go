package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"drover/handlers/api"
	"drover/internal/plan"
)

// terminal is a command's surroundings.
type terminal struct {
	in io.Reader
	// out and err are for people. raw is standard output too, for programs.
	out, err, raw io.Writer
	getenv        func(string) string
	// secrets are the values that plans have taken from variables. Out, err and JSON hide them.
	secrets *plan.Secrets
	// streaming is set while standard output takes a line of JSON for each thing that happens.
	streaming bool
}

func newTerminal(in io.Reader, out, err io.Writer, getenv func(string) string) *terminal {
	secrets := &plan.Secrets{}
	return &terminal{in: in, out: forPeople{out, secrets}, err: forPeople{err, secrets}, raw: out, getenv: getenv, secrets: secrets}
}

// forPeople hides the secrets in what is written. It also replaces control characters, so that a label or a VM's serial
// console cannot give orders to the terminal.
type forPeople struct {
	io.Writer
	secrets *plan.Secrets
}

func (w forPeople) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, plan.Inert(w.secrets.Hide(string(text))))
	return len(text), err
}

// interactive reports whether a person, and not a log, is reading standard output.
func (t *terminal) interactive() bool {
	file, ok := t.raw.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (t *terminal) printJSON(value any) error { return t.writeJSON(value, "  ") }

func (t *terminal) writeJSON(value any, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := t.raw.Write(plan.EscapeControls(t.secrets.HideJSON(text.Bytes())))
	return err
}

// readFile reads a file, or standard input for "-". It stops just past the largest size that the file may have, which is
// enough for it to be refused.
func (t *terminal) readFile(name string, limit int64) ([]byte, error) {
	source := t.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, limit+1))
}

// columns aligns a table and writes it in one piece. A tabwriter alone makes a system call for each cell and its padding.
type columns struct {
	*tabwriter.Writer
	text bytes.Buffer
	out  io.Writer
}

func newTable(w io.Writer) *columns {
	table := &columns{out: w}
	table.Writer = tabwriter.NewWriter(&table.text, 0, 0, 3, ' ', 0)
	return table
}

func (c *columns) Flush() error {
	_ = c.Writer.Flush() // to a buffer
	_, err := c.text.WriteTo(c.out)
	return err
}

// printTable prints a heading, with tabs between its titles, and then the cells that row makes of each item.
func printTable[T any](w io.Writer, heading string, items []T, row func(T) []string) error {
	table := newTable(w)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		fmt.Fprintln(table, strings.Join(row(item), "\t"))
	}
	return table.Flush()
}

// flagFor names the flag that gets past a refusal.
var flagFor = map[string]string{
	"unconfirmed":         "To accept that, add --allow-data-loss.",
	"stop-not-allowed":    "To accept that, add --allow-stop.",
	"replace-not-allowed": "To accept that, add --allow-replace. With --dry-run you see the steps first.",
}

func printError(t *terminal, commandName string, err error) {
	refusal, refused := errors.AsType[*api.Error](err)
	if refused {
		file := ""
		if in, ok := errors.AsType[fileError](err); ok {
			file = in.file
		}
		printFindings(t.err, file, refusal.Findings)
	}
	fmt.Fprintf(t.err, "drover %s: %v\n", commandName, err)
	if refused && refusal.Command != "" {
		fmt.Fprintf(t.err, "To mend it, run:\n  %s\n", refusal.Command)
	}
	if refused && flagFor[refusal.Code] != "" {
		fmt.Fprintln(t.err, flagFor[refusal.Code])
	}
}

// fileError is an error about one plan's file.
type fileError struct {
	file string
	error
}

func (e fileError) Error() string { return e.file + ": " + e.error.Error() }
func (e fileError) Unwrap() error { return e.error }

// printFindings writes findings as compilers do, so that editors can jump to them.
func printFindings(w io.Writer, file string, findings []api.Finding) {
	for _, finding := range findings {
		file, place, field := cmp.Or(finding.File, file), "", ""
		switch {
		case file != "" && finding.Line > 0:
			place = fmt.Sprintf("%s:%d: ", file, finding.Line)
		case file != "":
			place = file + ": "
		}
		if finding.Field != "" {
			field = finding.Field + ": "
		}
		fmt.Fprintf(w, "%s%s: %s%s [%s]\n", place, finding.Severity, field, finding.Message, finding.Rule)
		if finding.Fix != nil {
			fmt.Fprintf(w, "    fix: %s\n", finding.Fix.Label)
		}
	}
}

func countErrors(findings []api.Finding) (n int) {
	for _, finding := range findings {
		if finding.Severity == string(plan.Error) {
			n++
		}
	}
	return n
}
