package main

import (
	"fmt"
	"strings"

	"drover/internal/plan"
)

// longestComment is a little less than GitHub takes in a comment.
const longestComment = 60_000

// markdownOf writes a dry run for a pull request. Whatever a plan's author could have written stands in code, where it
// can neither mention anyone nor forge a part of the report.
func markdownOf(entries []reviewed, summary string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "### Drover: %s\n\n| Plan | Result | Cost | Fewest VMs serving |\n|---|---|---|---|\n", summary)
	for _, entry := range entries {
		text.WriteString(markdownRow(entry))
	}
	var leftOut int
	for _, entry := range entries {
		section := markdownSection(entry)
		if section != "" && text.Len()+len(section) > longestComment {
			leftOut++
			continue
		}
		text.WriteString(section)
	}
	if leftOut > 0 {
		fmt.Fprintf(&text, "\nThe details of %s are too long for a comment. `drover apply --dry-run` prints them.\n", plan.Count(leftOut, "plan"))
	}
	return text.String()
}

func markdownRow(entry reviewed) string {
	state, cost, fewest := entry.Result.words(), "", ""
	if p := entry.Preview; p != nil {
		if len(p.Drift) > 0 || p.Behind != "" {
			state += ", **drifted**"
		}
		if len(p.Loses) > 0 {
			state += ", **loses data**"
		}
		if p.Cost != nil {
			cost = strings.NewReplacer("$", `\$`, "->", "→").Replace(costSummary(p.Cost)) // two dollar signs would make a formula
		}
		if p.Impact != nil {
			fewest = fewestServing(p.Impact)
		}
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", strings.ReplaceAll(codeSpan(entry.File), "|", `\|`), state, cost, fewest)
}

// markdownSection is empty for a plan of which there is nothing to say.
func markdownSection(entry reviewed) string {
	var changes, notes, steps strings.Builder
	printFindings(&notes, entry.File, entry.Findings)
	if entry.Error != "" {
		fmt.Fprintln(&notes, entry.Error)
	}
	if p := entry.Preview; entry.Result != refused {
		if entry.Result == wouldChange {
			fmt.Fprintln(&notes, headline(*p))
		}
		for _, change := range p.Changes {
			fmt.Fprintf(&changes, "# %s\n", change.Field)
			if change.Diff != "" {
				changes.WriteString(hunks(change))
			} else {
				changes.WriteString(diffLine("-", change.Old) + diffLine("+", change.New))
			}
		}
		printConsequences(&notes, *p)
		printList(&notes, "Applying it needs", entry.Needs)
		printRemainingDrift(&notes, *p, true)
		printSteps(&steps, *p)
	}
	section := codeBlock("text", notes.String()) + codeBlock("diff", changes.String())
	if steps.Len() > 0 {
		section += fmt.Sprintf("\n<details><summary>%s</summary>\n%s\n</details>\n", plan.Count(len(entry.Steps), "step"), codeBlock("text", steps.String()))
	}
	if section == "" {
		return ""
	}
	return "\n#### " + codeSpan(entry.File) + "\n" + section
}

func diffLine(sign, value string) string {
	if value == "" {
		return ""
	}
	return sign + value + "\n"
}

// fenceFor returns a run of backticks that is longer than any in the text.
func fenceFor(text, shortest string) string {
	fence := shortest
	for strings.Contains(text, fence) {
		fence += shortest
	}
	return fence
}

func codeBlock(language, text string) string {
	if text == "" {
		return ""
	}
	text = plan.Inert(text) // first, since it drops characters that might part backticks
	fence := fenceFor(text, "```")
	return "\n" + fence + language + "\n" + text + fence + "\n"
}

func codeSpan(text string) string {
	text = strings.ReplaceAll(plan.Inert(text), "\n", " ")
	fence := fenceFor(text, "`")
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return fence + text + fence
}
