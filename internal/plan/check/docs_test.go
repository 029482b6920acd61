package check_test

import (
	"os"
	"strings"
	"testing"
)

func TestThePlanInTheDocsIsClean(t *testing.T) {
	text, err := os.ReadFile("../../../docs/plans.md")
	must(t, err)
	_, rest, _ := strings.Cut(string(text), "```yaml")
	block, _, _ := strings.Cut(rest, "```")
	if findings := errorsIn(newWorld(t).check(parse(t, []byte(block)))); len(findings) > 0 {
		t.Error(findings)
	}
}
