package views

import (
	"regexp"
	"strings"

	"drover/internal/plan"
)

// SSHCommand returns the command that signs in to a VM.
func SSHCommand(vm plan.Link) string {
	return "gcloud compute ssh " + shellWord(vm.Name) + " --project=" + shellWord(vm.Project) + " --zone=" + shellWord(vm.Location)
}

var plainWord = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)

// shellWord quotes any text that a shell would not take as it is.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
