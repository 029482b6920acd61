package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"drover/internal/collect"
	"drover/internal/plan"
)

// completionScripts only hand the line to "drover completion --line", so that they never go out of date. Where that
// offers nothing, the shell offers files.
var completionScripts = map[string]string{
	"bash": `_drover() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(drover completion bash --line "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _drover drover
`,
	"zsh": `#compdef drover
_drover() {
  local -a offers
  offers=(${(f)"$(drover completion zsh --line "${words[1,CURRENT]}" 2>/dev/null)"})
  if (( $#offers )); then compadd -a offers; else _files; fi
}
if [[ $funcstack[1] == _drover ]]; then _drover; else compdef _drover drover; fi
`,
	"fish": `function __drover_offers
  drover completion fish --line (commandline -cp | string collect) 2>/dev/null
end
complete -c drover -n '__drover_offers | string length -q' -f -a '(__drover_offers)'
`,
}

func shells() []string { return slices.Sorted(maps.Keys(completionScripts)) }

func completionCommand(f *flags) action {
	line := f.String("line", "", "Print what could end this command `line`, as the script asks")
	return func(ctx context.Context, t *terminal, arguments []string) error {
		script, known := completionScripts[arguments[0]]
		if !known {
			return usageError("the shell must be " + plan.Either(shells()))
		}
		if *line == "" {
			_, err := io.WriteString(t.raw, script)
			return err
		}
		words := strings.Fields(*line)
		if len(words) == 0 || strings.HasSuffix(*line, " ") {
			words = append(words, "")
		}
		for _, offer := range collect.SortedSet(offers(ctx, t, words[1:])) {
			if strings.HasPrefix(offer, words[len(words)-1]) {
				fmt.Fprintln(t.out, offer)
			}
		}
		return nil
	}
}

// offers returns what might stand in the place of the last of a command line's words.
func offers(ctx context.Context, t *terminal, words []string) (offered []string) {
	if len(words) < 2 || words[0] == "help" {
		return commandNames()
	}
	found := slices.Index(commandNames(), words[0])
	if found < 0 {
		return nil
	}
	c, f := commands[found], newFlags()
	c.define(f)
	previous, last := words[len(words)-2], words[len(words)-1]
	switch {
	case takesValue(f, previous):
	case strings.HasPrefix(last, "-"):
		f.VisitAll(func(option *flag.Flag) { offered = append(offered, "--"+option.Name) })
	case c.arguments == "SHELL":
		offered = shells()
	case strings.Contains(c.arguments, "NAME"):
		offered = knownNames(ctx, t, words)
	}
	return offered
}

func takesValue(f *flags, word string) bool {
	option := f.Lookup(strings.TrimLeft(word, "-"))
	if option == nil || !strings.HasPrefix(word, "-") {
		return false
	}
	valueName, _ := flag.UnquoteUsage(option)
	return valueName != ""
}

// knownNames asks the server that the variables name, and not for long, since a person waits. On a line that names a
// server of its own, those names would be the wrong ones.
func knownNames(ctx context.Context, t *terminal, words []string) []string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	f := newFlags()
	c := newClient(f)
	_, err := f.read(nil, t.getenv)
	if err != nil || c.url.URL == nil || slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "--url") }) {
		return nil
	}
	subjects, _ := c.knownSubjects(ctx, "") // with no answer there is nothing to offer
	return collect.Map(subjects, func(s subject) string { return plan.ShortName(s.name) })
}
