package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"drover/internal/collect"
)

// flags are a command's flags. Each can also be set by a variable, which the flag overrides.
type flags struct {
	*flag.FlagSet
	// notices is where the command says what it is waiting for.
	notices io.Writer
	// required is nil, or a flag that must be set. advice says so to a user who has not set it.
	required *flag.Flag
	advice   string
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

// nameList is a flag that lists names, apart by commas or spaces.
type nameList []string

func (l *nameList) String() string        { return strings.Join(*l, ",") }
func (l *nameList) Set(text string) error { return repeated{"," + spaces, l.add}.Set(text) }

func (l *nameList) add(name string) error {
	*l = collect.AppendNew(*l, name)
	return nil
}

func (f *flags) namesVar(names *[]string, name, usage string) { f.Var((*nameList)(names), name, usage) }

func (f *flags) names(name, usage string) *[]string {
	var names []string
	f.namesVar(&names, name, usage)
	return &names
}

// require makes it wrong usage to leave a flag at its default. A command has at most one such flag.
func (f *flags) require(name, advice string) { f.required, f.advice = f.Lookup(name), advice }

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

var urlName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// namedURLs declares a flag that defines hooks or the like, as NAME=URL. A URL may hold a comma, so only spaces part one
// from the next.
func (f *flags) namedURLs(flagName, noun, usage string, add func(name, target, path string) error) {
	defined := map[string]bool{}
	f.Var(repeated{spaces, func(text string) error {
		name, target, found := strings.Cut(text, "=")
		if !found || !urlName.MatchString(name) {
			return errors.New("write NAME=URL, with a name of lower-case letters, digits and hyphens")
		}
		if defined[name] {
			return fmt.Errorf("the %s %s is defined twice", noun, name)
		}
		defined[name] = true
		var parsed address
		if err := parsed.Set(target); err != nil {
			return err
		}
		return add(name, target, parsed.Path)
	}}, flagName, usage)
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
