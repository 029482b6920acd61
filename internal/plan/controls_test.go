package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"drover/internal/plan"
)

func TestControlCharactersAreEscapedWithoutLoss(t *testing.T) {
	const text = "a\u202eb\u009b\u2066\x1b\x7f\\\u200f\nשלום\n"
	if got := plan.Inert(text); got != "a�b����\\�\nשלום\n" {
		t.Errorf("the inert text is %q", got)
	}
	file := (&plan.Plan{Description: text}).YAML()
	if read, _ := plan.Parse(file); strings.ContainsFunc(string(file), plan.IsControl) || read.Description != text {
		t.Errorf("the file is %q", file)
	}
	var read string
	encoded, _ := json.Marshal(text)
	encoded = plan.EscapeControls(encoded)
	if err := json.Unmarshal(encoded, &read); err != nil || read != text || strings.ContainsFunc(string(encoded), plan.IsControl) {
		t.Errorf("the JSON is %q (%v)", encoded, err)
	}
}

func TestAForeignTagIsReported(t *testing.T) {
	for file, refused := range map[string]bool{
		"name: !Ref web": true, "name: !vault": true, "instance: !include {}": true, "!key name: web": true, "name: !!binary d2Vi": true,
		"ignore: [!x a]": true, "--- !plan\nname: web": true, "name: !!str 12": false, `name: "!Ref web"`: false,
	} {
		_, findings := plan.Parse([]byte(file))
		if findings.HasErrors() != refused || refused && !strings.Contains(findings[0].Message, "YAML tag") {
			t.Errorf("%q: got %v", file, findings)
		}
	}
}
