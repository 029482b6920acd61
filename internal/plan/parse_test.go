package plan_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"drover/internal/plan"
)

const clean = `version: 1
kind: group
name: web
project: demo-project
location: us-central1-a
instance:
  machineType: e2-small
  disks:
    - boot: true
      initializeParams:
        diskSizeGb: "10"
        sourceImage: debian-12
  labels:
    day: "2026-01-01"
    live: "true"
    release: "1.30"
  metadata:
    items:
      - key: startup-script
        value: |
          #!/bin/sh
          true
group:
  targetSize: 2
rollout:
  steps: [1, 50%]
  soak: 90s
`

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// parse reads a plan, and makes edits written as path=value.
func parse(tb testing.TB, text string, edits ...string) *plan.Plan {
	tb.Helper()
	p, findings := plan.Parse([]byte(text))
	if len(findings) > 0 {
		tb.Fatalf("Parse: %v", findings)
	}
	for _, edit := range edits {
		path, value, _ := strings.Cut(edit, "=")
		must(tb, p.Set(path, value))
	}
	return p
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	want := parse(t, clean)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	var indented bytes.Buffer
	must(t, json.Indent(&indented, want.JSON(), "", "\t"))
	for name, text := range map[string]string{
		"byte order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"document marks":   "# The web tier\n---\n" + clean + "---\n",
		"no last newline":  strings.TrimSpace(clean),
		"no quotes":        strings.ReplaceAll(clean, `"`, ""),
		"quoted scalars":   strings.NewReplacer("Size: 2", `Size: "2"`, "boot: true", `boot: "True"`).Replace(clean),
		"another duration": strings.Replace(clean, "90s", "1m30s", 1),
		"no version":       strings.TrimPrefix(clean, "version: 1\n"),
		"empty sections":   clean + "autoscaling:\nhealthCheck: {}\ndisks: []\n",
		"a merge":          strings.Replace(clean, "  targetSize: 2", "  <<: {targetSize: 9}\n  targetSize: 2", 1),
		"JSON with tabs":   "\ufeff" + indented.String(),
	} {
		t.Run(name, func(t *testing.T) {
			if got := parse(t, text); !bytes.Equal(got.JSON(), want.JSON()) {
				t.Errorf("differs by %v", plan.Diff(want, got))
			}
		})
	}
}

func TestCommonSpellingsAreReadAsMeant(t *testing.T) {
	for spelled, meant := range map[string]string{
		"kind: NodePool": "kind: nodepool",
		"instance: {scheduling: {provisioningModel: spot}}":     "instance: {scheduling: {provisioningModel: SPOT}}",
		"nodePool: {config: {taints: [{effect: no_schedule}]}}": "nodePool: {config: {taints: [{effect: NO_SCHEDULE}]}}",
		"instance: {tags: [a, b]}":                              "instance: {tags: {items: [a, b]}}",
		"instance: {metadata: [{key: a, value: b}]}":            "instance: {metadata: {items: [{key: a, value: b}]}}",
		"instance: {metadata: {on: TRUE, kind: 1.30}}":          "instance: {metadata: {items: [{key: kind, value: '1.30'}, {key: 'on', value: 'TRUE'}]}}",
		"instance: {metadata: {kind: worker}}":                  "instance: {metadata: {items: [{key: kind, value: worker}]}}",
		"instance: {metadata: {<<: [{items: [{key: a}]}]}}":     "instance: {metadata: {items: [{key: a}]}}",
		"disks: [{sizeGb: 20GB}, {sizeGb: 30 GiB}]":             "disks: [{sizeGb: 20}, {sizeGb: 30}]",
		"nodePool: {config: {diskSizeGb: 50gb}}":                "nodePool: {config: {diskSizeGb: 50}}",
	} {
		if got, want := parse(t, spelled).JSON(), parse(t, meant).JSON(); !bytes.Equal(got, want) {
			t.Errorf("%s gives %s, want %s", spelled, got, want)
		}
	}
	if p := parse(t, "instance: {metadata: {kind: 'compute#metadata', fingerprint: abc}}"); p.Has("instance.metadata.items") {
		t.Errorf("Google's own fields became items: %s", p.JSON())
	}
	if _, findings := plan.Parse([]byte("instance: {metadata: {key: a, value: b}}")); !findings.HasErrors() {
		t.Error("an item that lacks its list was read as two")
	}
}

func TestBadFilesAreRefusedAtTheirLine(t *testing.T) {
	bomb := "instance:\n  serviceAccounts:\n    - &a {scopes: [" + strings.Repeat("xxxxxxxxxx, ", 1000) + "]}\n" + strings.Repeat("    - *a\n", 1000)
	for _, tt := range []struct {
		text, rule, field string
		line              int
		says              string
	}{
		{"", plan.RuleSyntax, "", 0, "empty"},
		{"- a", plan.RuleSyntax, "", 1, "a list"},
		{"name: caf\xe9", plan.RuleSyntax, "", 0, "UTF-8"},
		{"instance:\n\tmachineType: x", plan.RuleSyntax, "", 2, "tab"},
		{"```yaml\nname: a\n```", plan.RuleSyntax, "", 1, "Markdown fence"},
		{"kind:\u00a0group\nname: a", plan.RuleSyntax, "", 2, "no-break space"},
		{"kind: group\nname: \"a\nproject: p\nlocation: l\n", plan.RuleSyntax, "", 2, "quote is opened"},
		{"kind: group\nname: \"a\nproject: p\nlocation: \"l\"\ncluster: c\n", plan.RuleSyntax, "", 2, "quote is opened"},
		{"instance:\n  machineType: 'a\n  description: it's\n", plan.RuleSyntax, "", 2, "quote is opened"},
		{"description: \"two\n  lines\"\nignore: [a, b\nname: a\n", plan.RuleSyntax, "", 3, "[ on line 3 is not closed"},
		{"{\n\"name\": \"a\"\n\"kind\": \"vm\"}", plan.RuleSyntax, "", 3, "comma is missing"},
		{"kind: group\nname\nproject: p\n", plan.RuleSyntax, "", 2, "needs a colon"},
		{"group:\n    targetSize: 1\n  description: a\n", plan.RuleSyntax, "", 3, "not indented like"},
		{"description: note: this\n", plan.RuleSyntax, "", 1, "needs quotes"},
		{"name: a\n---\nname: b", plan.RuleSyntax, "", 3, "second document"},
		{"novelty: 1\nversion: 2", plan.RuleVersion, "version", 2, "Upgrade Drover"},
		{"instance:\n  machine_type: x", plan.RuleUnknownKey, "instance.machine_type", 2, "Did you mean machineType?"},
		{"targetSize: 3", plan.RuleUnknownKey, "targetSize", 1, "under group"},
		{"name: a\nname: b", plan.RuleDuplicateKey, "name", 2, "line 1"},
		{"{\"group\": {\n\"targetSize\": 1.5}}", plan.RuleWrongType, "group.targetSize", 2, "whole number"},
		{"instance:\n  metadata:\n    items: []\n    role: web", plan.RuleUnknownKey, "instance.metadata.role", 4, "either as a list"},
		{"disks:\n  - sizeGb: 1TB", plan.RuleWrongType, "disks[0].sizeGb", 2, "such as 20 or 20GB"},
		{"group:\n  targetSize: 2GB", plan.RuleWrongType, "group.targetSize", 2, "whole number"},
		{"description: !file a.txt", plan.RuleSyntax, "description", 1, "Only the drover command"},
		{"description: !env HOME", plan.RuleSyntax, "description", 1, "Only the drover command"},
		{"extends: _base.yaml", plan.RuleUnknownKey, "extends", 1, "Only the drover command"},
		{"rollout:\n  soak: 60", plan.RuleWrongType, "rollout.soak", 2, "unit"},
		{"instance:\n  scheduling:\n    provisioningModel: spott", plan.RuleUnknownValue, "instance.scheduling.provisioningModel", 3, "Did you mean SPOT?"},
		{"name: " + strings.Repeat("x", plan.MaxSize), plan.RuleLimit, "", 0, "2 MiB"},
		{"name: " + strings.Repeat("[", 100_000), plan.RuleLimit, "", 1, "32 levels"},
		{strings.Repeat("[", 40) + strings.Repeat("]", 40), plan.RuleLimit, "", 0, "32 levels"},
		{"ignore: [" + strings.Repeat("a, ", plan.MaxEntries+1) + "]", plan.RuleLimit, "ignore", 1, "2000 entries"},
		{bomb, plan.RuleLimit, "", 0, "aliases"},
		{"instance: &a\n  <<: *a", plan.RuleLimit, "", 0, "refer to themselves"},
		{"ignore: &a [*a, *a]", plan.RuleLimit, "", 0, "refer to themselves"},
		{"iam: {<<: [&a {'': , '': }" + strings.Repeat(", *a", 1500) + "]}", plan.RuleDuplicateKey, `iam.<<[0][""]`, 1, "already set"},
		{"iam: {<<: [{" + numberedKeys("a", plan.MaxEntries) + "}], b: [x]}", plan.RuleLimit, "iam", 1, "2000 entries"},
		{"iam:\n  ? " + strings.Repeat("x", 1025) + "\n  : [a]", plan.RuleLimit, "iam", 2, "1024 bytes"},
		{"novelty: 1\n<<: {version: 2}", plan.RuleVersion, "version", 2, "Upgrade Drover"},
		{`{"version": 2.0}`, plan.RuleVersion, "version", 1, "Upgrade Drover"},
		{"rollout:\n  soak: 1d", plan.RuleWrongType, "rollout.soak", 2, "s, m or h"},
	} {
		_, findings := plan.Parse([]byte(tt.text))
		if len(findings) != 1 || !findings.HasErrors() {
			t.Errorf("%.60q: got %v, want one error", tt.text, findings)
		} else if got := findings[0]; got.Rule != tt.rule || got.Field != tt.field || got.Line != tt.line || !strings.Contains(got.Message, tt.says) {
			t.Errorf("%.60q: got %#v, want %s at %q, line %d, saying %q", tt.text, got, tt.rule, tt.field, tt.line, tt.says)
		}
	}
}

func numberedKeys(prefix string, count int) string {
	var keys strings.Builder
	for i := range count {
		fmt.Fprintf(&keys, "%s%d: [x], ", prefix, i)
	}
	return keys.String()
}

func TestARawKeyIsNeitherKeptNorRepeated(t *testing.T) {
	const secret = "SGVsbG8gZnJvbSBhIHRlc3Qgb2YgRHJvdmVyIHBsYW4="
	for _, key := range []string{"{rawKey: %s}", "{rsaEncryptedKey: %s}", "{raw_key: %s}", "%s", "{rawKey: [%s]}"} {
		key = fmt.Sprintf(key, secret)
		p, findings := plan.Parse([]byte("ignore: [raw-key]\ndisks:\n  - diskEncryptionKey: " + key))
		err := p.Set("instance.disks[0].initializeParams.sourceImageEncryptionKey", key)
		if !findings.HasErrors() || err == nil {
			t.Errorf("%s: Parse gave %v and Set %v, want both to refuse", key, findings, err)
		}
		if all := fmt.Sprintf("%#v %v %s %s", findings, err, p.JSON(), p.YAML()); strings.Contains(all, secret[:12]) {
			t.Errorf("%s: the key is in %s", key, all)
		}
	}
}

func TestANewerEnumValueCanBeLetThrough(t *testing.T) {
	p, findings := plan.Parse([]byte("ignore: [unknown-value]\ninstance: {scheduling: {provisioningModel: NEXT_YEAR}}"))
	if len(findings) != 1 || findings.HasErrors() {
		t.Fatalf("got %+v, want one warning", findings)
	}
	var stored plan.Plan
	must(t, json.Unmarshal(p.JSON(), &stored))
	if got := stored.Instance.GetScheduling().GetProvisioningModel(); got != "NEXT_YEAR" {
		t.Errorf("stored as %q", got)
	}
}

// Databases hold these bytes, and resources are named by their hash.
func TestTheStoredFormatIsStable(t *testing.T) {
	const stored = `{"version":1,"kind":"group","name":"web","project":"demo-project","location":"us-central1-a","instance":{"disks":[{"boot":true,` +
		`"initializeParams":{"diskSizeGb":"10","sourceImage":"debian-12"}}],"labels":{"day":"2026-01-01","live":"true","release":"1.30"},` +
		`"machineType":"e2-small","metadata":{"items":[{"key":"startup-script","value":"#!/bin/sh\ntrue\n"}]}},"group":{"targetSize":2},` +
		`"rollout":{"steps":[1,"50%"],"soak":"90s"}}`
	p := parse(t, clean)
	if got := string(p.JSON()); got != stored {
		t.Errorf("got %s", got)
	}
	if got := p.TemplateLink().Name; got != "web-ba968da6" {
		t.Errorf("the template is named %s", got)
	}
	if err := json.Unmarshal([]byte(`{"version":1,"novelty":true}`), new(plan.Plan)); err == nil {
		t.Error("a stored plan was read with a field lost")
	}
}

func TestAPoolKeepsAStatedFalse(t *testing.T) {
	p := parse(t, "nodePool: {initialNodeCount: 0, management: {autoUpgrade: false}}").Clone()
	if got := string(plan.Canonical(p.NodePool)); got != `{"initialNodeCount":0,"management":{"autoUpgrade":false}}` {
		t.Errorf("got %s", got)
	}
}
