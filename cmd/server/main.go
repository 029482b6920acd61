// Command drover is Drover's server, its sandbox, and the command line that talks to the server's JSON API.
// docs/cli.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"drover/internal/collect"
	"drover/internal/plan"
)

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
	// exitWouldChange ends a dry run with --exit-code.
	exitWouldChange = 3
)

// command is a subcommand.
type command struct {
	name string
	// arguments shows what follows the flags: NAME, [NAME] or FILE..., which is also how many there may be.
	arguments string
	summary   string
	// define declares the flags, and returns what runs once they have been read.
	define func(*flags) action
}

type action func(ctx context.Context, t *terminal, arguments []string) error

// onNamed returns the action that finds what a command's one argument names, and acts on that.
func onNamed[T any](find func(context.Context, string) (T, error), act func(context.Context, *terminal, T) error) action {
	return func(ctx context.Context, t *terminal, names []string) error {
		target, err := find(ctx, names[0])
		if err != nil {
			return err
		}
		return act(ctx, t, target)
	}
}

var commands []command

// The list is filled in here because completion, which is in it, reads it.
func init() { commands = allCommands() }

func allCommands() []command {
	return slices.Concat([]command{
		{"serve", "", "Run the server. Without --project, run the demo", serveCommand},
		{"check", "FILE...", "Find what is wrong with plans and campaigns, changing nothing", checkCommand},
		{"rules", "[RULE]", "List the rules that plans are checked against, or explain one", rulesCommand},
		{"apply", "FILE...", "Create or change what plans describe, or run campaigns, one after another", applyCommand},
		{"render", "FILE...", "Print plans with their bases, files and settings resolved", renderCommand},
		{"schema", "", "Print the JSON Schema of a plan's file, for editors", schemaCommand},
		{"plans", "", "List the saved plans", plansCommand},
		{"jobs", "[NAME]", "List the latest jobs, of all plans or of one", jobsCommand},
		{"status", "[NAME]", "List the groups, or say how a group, VM, node pool or template is doing", statusCommand},
		{"images", "", "List the boot images that the fleet runs, and which are behind", imagesCommand},
		{"costs", "", "Add up what the groups cost, by project and label, or list them as CSV", costsCommand},
		{"rollout", "NAME...", "Roll out saved plans, one after another", rolloutCommand},
		{"rollback", "NAME", "Go back to an earlier revision of a plan", rollbackCommand},
		{"destroy", "FILE|NAME", "Delete what a plan made", destroyCommand},
		{"export", "FILE|NAME", "Print a plan as Terraform or YAML", exportCommand},
		{"import", "FILE", "Write plans from a Terraform state or plan, or from what gcloud prints for a template", importCommand},
	}, onCallCommands, liveCommands, memberCommands, jobCommands, campaignCommands, []command{
		{"backup", "COPY", "Copy a SQLite database, even while its server runs", backupCommand},
		{"selftest", "", "Try Drover's assumptions about Google on one small group, which costs money", selftestCommand},
		{"sandbox", "", "Run a simulated Google Cloud", sandboxCommand},
		{"completion", "SHELL", "Print a script that completes commands, flags and names in bash, zsh or fish", completionCommand},
		{"version", "", "Print Drover's version", versionCommand},
	})
}

// usageError is a mistake in the command line, as opposed to a failure of what it asked for.
type usageError string

func (e usageError) Error() string { return string(e) }

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// errWouldChange is no failure, but has an exit code of its own.
var errWouldChange = errors.New("something would change")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], newTerminal(os.Stdin, os.Stdout, os.Stderr, os.Getenv)))
}

func run(ctx context.Context, args []string, t *terminal) int {
	name, args := commandName(args)
	if name == "help" {
		printCommands(t)
		return exitOK
	}
	found := slices.Index(commandNames(), name)
	if found < 0 {
		fmt.Fprintf(t.err, "drover: there is no command %q.%s\nRun \"drover help\" for the list.\n", name, suggestion(name))
		return exitUsage
	}
	err := commands[found].run(ctx, t, args)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errWouldChange):
		return exitWouldChange
	case misused:
		fmt.Fprintf(t.err, "drover %s: %v\nRun \"drover %s --help\" for its usage.\n", name, err, name)
		return exitUsage
	case !errors.Is(err, errReported):
		printError(t, name, err)
	}
	return exitFailed
}

// commandName takes the command's name off the arguments.
func commandName(args []string) (name string, rest []string) {
	if len(args) == 0 {
		return "serve", nil
	}
	first := args[0]
	switch {
	case first == "help" && len(args) > 1 && !strings.HasPrefix(args[1], "-"):
		return args[1], []string{"--help"}
	case first == "-h", first == "-help", first == "--help":
		return "help", nil
	case first == "--version":
		return "version", args[1:]
	case strings.HasPrefix(first, "-"):
		return "serve", args
	default:
		return first, args[1:]
	}
}

func (c command) run(ctx context.Context, t *terminal, args []string) error {
	flags := newFlags()
	flags.notices = t.err
	act := c.define(flags)
	arguments, err := flags.read(args, t.getenv)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(t.out, "%s.\n\nUsage: %s\n", c.summary, strings.TrimSpace("drover "+c.name+" [flags] "+c.arguments))
		flags.describe(t.out)
		return nil
	case err != nil:
		return usageError(err.Error())
	case c.arguments == "" && len(arguments) > 0:
		return usageError(fmt.Sprintf("it takes no arguments, but got %q", arguments[0]))
	case len(arguments) > 1 && !strings.HasSuffix(c.arguments, "..."):
		return usageError(fmt.Sprintf("it takes one %s, but got %d", strings.Trim(c.arguments, "[]"), len(arguments)))
	case len(arguments) == 0 && c.arguments != "" && !strings.HasPrefix(c.arguments, "["):
		return usageError("it needs a " + strings.TrimSuffix(c.arguments, "..."))
	case flags.required != nil && flags.required.Value.String() == flags.required.DefValue:
		return usageError(flags.advice)
	}
	return act(ctx, t, arguments)
}

func commandNames() []string { return collect.Map(commands, func(c command) string { return c.name }) }

func suggestion(typed string) string {
	if closest := plan.Closest(typed, commandNames()); closest != "" {
		return fmt.Sprintf(" Did you mean %q?", closest)
	}
	return ""
}

func printCommands(t *terminal) {
	fmt.Fprint(t.out, "Drover creates, watches and safely updates Google Cloud node groups.\n\nUsage: drover [command] [flags]\n\n")
	table := newTable(t.out)
	for _, c := range commands {
		fmt.Fprintf(table, "  %s %s\t%s\n", c.name, c.arguments, c.summary)
	}
	_ = table.Flush()
	fmt.Fprint(t.out, "\nWith no command, drover serves. \"drover COMMAND --help\" lists a command's flags.\n")
}
