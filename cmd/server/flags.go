package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
)

// flags are a command's flags. Each can also be set by a variable, which the flag overrides.
type flags struct {
	*flag.FlagSet
	// notices is where the command says what it is waiting for.
	notices io.Writer
}

func newFlags() *flags {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return &flags{FlagSet: set}
}

// variable returns the name of a flag's environment variable.
func variable(flagName string) string {
	return "DROVER_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// repeated is a flag that may be given several times. One value may also hold several, between separators.
type repeated struct {
	separators string
	add        func(string) error
}

func (repeated) String() string { return "" }

func (r repeated) Set(text string) error {
	for _, value := range strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(r.separators, c) }) {
		if err := r.add(value); err != nil {
			return err
		}
	}
	return nil
}

const spaces = " \t\r\n"

// names declares a flag that lists names, apart by commas or spaces.
func (f *flags) names(name, usage string) *[]string {
	var names []string
	f.Var(repeated{"," + spaces, func(value string) error {
		if !slices.Contains(names, value) {
			names = append(names, value)
		}
		return nil
	}}, name, usage)
	return &names
}

// address is a flag that holds an HTTP or HTTPS URL, or nil.
type address struct{ *url.URL }

func (a *address) String() string {
	if a.URL == nil {
		return ""
	}
	return strings.TrimRight(a.URL.String(), "/")
}

func (a *address) Set(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return errors.New("it must be a URL that starts with http:// or https://")
	}
	a.URL = parsed
	return nil
}

func (f *flags) address(name, usage string) *address {
	a := &address{}
	f.Var(a, name, usage)
	return a
}

// read parses a command line, in which flags may come before, between and after the arguments, and then the variables
// of the flags that were not given.
func (f *flags) read(args []string, getenv func(string) string) (arguments []string, err error) {
	var literal []string
	if end := slices.Index(args, "--"); end >= 0 {
		args, literal = args[:end], args[end+1:]
	}
	for {
		if err := f.Parse(args); err != nil {
			return nil, err
		}
		if f.NArg() == 0 {
			break
		}
		arguments, args = append(arguments, f.Arg(0)), f.Args()[1:]
	}
	given := map[string]bool{}
	f.Visit(func(option *flag.Flag) { given[option.Name] = true })
	f.VisitAll(func(option *flag.Flag) {
		value := strings.TrimSpace(getenv(variable(option.Name)))
		if given[option.Name] || value == "" {
			return
		}
		if fault := option.Value.Set(value); fault != nil {
			err = errors.Join(err, fmt.Errorf("invalid value %q for %s: %w", value, variable(option.Name), fault))
		}
	})
	return append(arguments, literal...), err
}

func (f *flags) describe(w io.Writer) {
	f.VisitAll(func(option *flag.Flag) {
		value, usage := flag.UnquoteUsage(option)
		if !slices.Contains([]string{"", "0", "false"}, option.DefValue) {
			usage += " (default " + option.DefValue + ")"
		}
		fmt.Fprintf(w, "\n  %-32s %s\n      %s\n", "--"+option.Name+" "+value, variable(option.Name), usage)
	})
}
