package static

import (
	"bytes"
	"testing"
)

func TestTheSharedRulesAndScriptsComeFirst(t *testing.T) {
	t.Parallel()
	for whole, name := range map[string]string{Stylesheet: "app.css", Script: "app.js"} {
		first, err := sources.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.HasPrefix(files()[whole].content, first) {
			t.Errorf("%s does not start with %s", whole, name)
		}
	}
}
