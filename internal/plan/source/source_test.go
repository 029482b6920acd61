package source_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/source"
)

// files holds files by their paths, and variables by their names.
type files map[string]string

func (f files) load(name string, settings ...source.Setting) []*source.Document {
	loader := source.Loader{Settings: settings, Secrets: &plan.Secrets{}, Getenv: func(name string) string { return f[name] },
		ReadFile: func(name string) ([]byte, error) {
			text, ok := f[name]
			if !ok {
				return nil, fmt.Errorf("open %s: %w", name, fs.ErrNotExist)
			}
			return []byte(text), nil
		}}
	return loader.Load(name)
}

func wantPlan(t *testing.T, d *source.Document, want string) {
	t.Helper()
	if len(d.Faults) > 0 {
		t.Fatalf("%s: %+v", d, d.Faults)
	}
	got, findings := plan.Parse(d.JSON())
	wanted, _ := plan.Parse([]byte(want))
	if len(findings) > 0 || !bytes.Equal(got.JSON(), wanted.JSON()) {
		t.Errorf("got %s with %v, want %s", d.JSON(), findings, wanted.JSON())
	}
}

func TestAFileIsAMergePatchOnItsBases(t *testing.T) {
	f := files{
		"shared/_org.yaml": "project: p\ndescription: !env UNSET\ninstance:\n  labels: &l {org: x, old: y}\n  resourceManagerTags: *l\n  metadata: {script: !file start.sh, role: base}\n",
		"shared/start.sh":  "\ufeff#!/bin/sh\r\necho ${HOME}\r\n",
		"env/_base.json":   `{"$schema": "s.json", "extends": "../shared/_org.yaml", "ignore": ["a", "b"], "group": {"targetSize": 1}}`,
		"env/prod.yaml":    "extends: _base.json\nname: prod\ndescription: ours\nignore: [c]\ngroup: null\ninstance:\n  labels: {<<: [{env: prod}, {env: lost}], old: ~}\n  metadata: {role: web}\n",
	}
	wantPlan(t, f.load("env/prod.yaml")[0], `{project: p, name: prod, description: ours, ignore: [c], instance: {labels: {org: x, env: prod},
  resourceManagerTags: {org: x, old: "y"}, metadata: {items: [{key: role, value: web}, {key: script, value: "#!/bin/sh\necho ${HOME}\n"}]}}}`)
}

func TestAFileKeepsACarriageReturnThatEndsNoLine(t *testing.T) {
	f := files{"a.yaml": "description: !file strip.sh", "strip.sh": "tr -d '\r'\r\n"}
	wantPlan(t, f.load("a.yaml")[0], `description: "tr -d '\r'\n"`)
}

func TestACampaignNeedNotStateItsKind(t *testing.T) {
	if kind := (files{"a.yaml": "name: a\nstages: [{name: s}]"}).load("a.yaml")[0].Key().Kind; kind != plan.CampaignKind {
		t.Errorf("its kind is %q", kind)
	}
}

func TestSettingsComeLast(t *testing.T) {
	f := files{"a.yaml": "description: !env A\ninstance: {tags: [a], metadata: {a: 1, b: 2}}\ngroup: {targetSize: 1}", "A": "secret"}
	d := f.load("a.yaml", []source.Setting{{Path: "description", Value: "[text]"}, {Path: "instance.tags.items[1]", Value: "b"}, {Path: "instance.metadata.a", Value: "9"},
		{Path: "instance.metadata.items.b", Value: ""}, {Path: "instance.metadata.c", Value: "3"}, {Path: "group.targetSize", Value: ""}, {Path: "rollout.steps", Value: "[1, 50%]"}}...)[0]
	wantPlan(t, d, `{description: "[text]", instance: {tags: [a, b], metadata: {a: 9, c: 3}}, rollout: {steps: [1, 50%]}}`)
	if at := d.Locate("rollout.steps[1]"); at.File != "--set" {
		t.Errorf("a set value is at %+v", at)
	}
	for _, bad := range []source.Setting{{Path: "group.targetSiz", Value: "1"}, {Path: "group.targetSize", Value: "many"}, {Path: "instance.disks[3].boot", Value: "true"}, {Path: "", Value: "1"}} {
		if faults := f.load("a.yaml", bad)[0].Faults; len(faults) != 1 || faults[0].Place.File != "--set" {
			t.Errorf("%v: got %+v", bad, faults)
		}
	}
}

func TestAFieldLeadsToWhereItWasWritten(t *testing.T) {
	f := files{
		"_base.yaml": "kind: group\ninstance:\n  machineType: a\n  labels:\n    a: b\n",
		"all.yaml":   "name: one\n---\nextends: _base.yaml\ninstance:\n  labels:\n    c: !env C\n---\n", "C": "secret",
	}
	documents := f.load("all.yaml")
	if len(documents) != 2 || documents[1].String() != "all.yaml:3" {
		t.Fatalf("got %v", documents)
	}
	for field, want := range map[string]source.Place{
		"instance.machineType": {File: "_base.yaml", Line: 3},
		"instance.labels.a":    {File: "_base.yaml", Line: 5},
		"instance.labels.c":    {File: "all.yaml", Line: 6, Secret: true},
		"instance.disks":       {File: "all.yaml", Line: 4},
		"name":                 {File: "all.yaml", Line: 3},
	} {
		if got := documents[1].Locate(field); got != want {
			t.Errorf("%s is at %+v, want %+v", field, got, want)
		}
	}
}

func TestAVariableIsSentAndNotShown(t *testing.T) {
	const text = "instance:\n  metadata:\n    items:\n      - key: token\n        value: !env TOKEN\ngroup:\n  targetSize: !env SIZE\n"
	d := files{"a.yaml": text, "TOKEN": "null", "SIZE": "3"}.load("a.yaml")[0]
	wantPlan(t, d, `{instance: {metadata: {token: "null"}}, group: {targetSize: 3}, fromEnv: {instance.metadata.items.token: TOKEN, group.targetSize: SIZE}}`)
	stored, _ := plan.Parse(d.JSON())
	if string(d.YAML()) != text || string(stored.Document().YAML()) != "version: 1\n"+text {
		t.Errorf("shown as\n%s\nand once stored as\n%s", d.YAML(), stored.Document().YAML())
	}
}

func TestFaultsNameTheirCauseAndPlace(t *testing.T) {
	f := files{"_loop.yaml": "extends: ./a.yaml", "_two.yaml": "name: a\n---\nname: b", "_broken.yaml": "name: a\n\tkind: b", "_slip.yaml": "\nknd: group",
		"_list.yaml":  "instance: {metadata: [{key: startup-script, value: run}]}",
		"_wide.yaml":  "iam: {" + strings.Repeat("a: b, ", plan.MaxEntries+1) + "}",
		"_empty.yaml": "# nothing", "empty": "", "binary": "\x00\x01", "large": strings.Repeat("x", plan.MaxSize/2+1)}
	for text, want := range map[string]string{
		"":                                   "a.yaml:0: The file is empty",
		"- a":                                "a.yaml:1: A plan is a mapping",
		"extends: a.yaml":                    "a.yaml:1: The bases never end: a.yaml extends a.yaml",
		"extends: _loop.yaml":                "_loop.yaml:1: The bases never end: a.yaml extends _loop.yaml extends a.yaml",
		"\nextends: _none.yaml":              "a.yaml:2: The base cannot be read: open _none.yaml",
		"extends: [_two.yaml]":               "a.yaml:1: This must be the path of one file",
		"extends: _two.yaml":                 "a.yaml:1: A base is one mapping",
		"extends: _empty.yaml":               "_empty.yaml:0: The file is empty",
		"extends: _broken.yaml":              "_broken.yaml:2: The file is neither YAML nor JSON",
		"extends: _slip.yaml":                `_slip.yaml:2: There is no key "knd"`,
		"\nname: a\nname: b":                 `a.yaml:3: "name" is already set on line 2`,
		"name: !file none":                   "a.yaml:1: The file cannot be read: open none",
		"name: !file empty":                  "a.yaml:1: The file empty is empty",
		"name: !file binary":                 "a.yaml:1: The file binary is not UTF-8",
		"name: !file":                        "a.yaml:1: !file must be followed by one name",
		"name: !env NONE":                    "a.yaml:1: The variable NONE is not set",
		"name: !env $NAME":                   "a.yaml:1: Write a variable's bare name",
		"name: !vault x":                     "a.yaml:1: Drover does not know the YAML tag",
		"<<: !file _slip.yaml":               "a.yaml:1: << must merge a mapping",
		"instance: &a {<<: *a}":              "a.yaml:0: The file's aliases",
		"ignore: [!file large, !file large]": "a.yaml:0: With its aliases",
		"extends: _wide.yaml":                "_wide.yaml:1: This has more than 2000 entries",

		"extends: _list.yaml\ninstance: {metadata: {role: web}}": "a.yaml:2: The base writes its metadata as a list",
	} {
		f["a.yaml"] = text
		d := f.load("a.yaml")[0]
		if len(d.Faults) != 1 || d.Document != nil {
			t.Errorf("%q: got %+v, want one fault", text, d.Faults)
		} else if got := fmt.Sprintf("%s:%d: %s", d.Faults[0].Place.File, d.Faults[0].Place.Line, d.Faults[0].Message); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
