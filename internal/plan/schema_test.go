package plan_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"

	"drover/internal/plan"
)

var update = flag.Bool("update", false, "rewrite descriptions.json from Google's libraries")

// validator reads the schema as an editor would, from its JSON.
func validator(t *testing.T) func(text string) error {
	t.Helper()
	printed, err := json.Marshal(plan.Schema())
	must(t, err)
	var schema jsonschema.Schema
	must(t, json.Unmarshal(printed, &schema))
	resolved, err := schema.Resolve(nil)
	must(t, err)
	return func(text string) error {
		var document any
		must(t, yaml.Load([]byte(text), &document))
		return resolved.Validate(document)
	}
}

func TestTheSchemaTakesWhatIsRead(t *testing.T) {
	validate := validator(t)
	texts := []string{clean, "{kind: campaign, image: family/base, stages: [{name: a, select: {labels: {env: a}}, bake: 1h, window: {days: [Mon]}}]}",
		"{extends: _base.yaml, group: null, instance: {labels: {a: null}}}",
		"{kind: Group, instance: {tags: [a], metadata: {a: 1}, scheduling: {provisioningModel: spot}}, disks: [{sizeGb: 20GB}]}"}
	for _, pattern := range []string{"testdata/scenarios/*.yaml", "../../examples/*.yaml", "../../examples/*/*.yaml"} {
		files, err := filepath.Glob(pattern)
		must(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			texts = append(texts, strings.NewReplacer("!file ", "", "!env ", "").Replace(string(text)))
		}
	}
	for _, text := range texts {
		if err := validate(text); err != nil {
			t.Errorf("%v in\n%s", err, text)
		}
	}
}

func TestTheSchemaRefusesSlips(t *testing.T) {
	validate := validator(t)
	for _, text := range []string{"knd: group", "kind: grope", "instance: {machineTyp: a}", "group: {targetSize: many}", "rollout: {soak: 60}",
		"instance: {disks: {boot: true}}", "instance: {disks: [{boot: perhaps}]}", "disks: [{sizeGb: 1TB}]", "disks: [{diskEncryptionKey: {rawKey: a}}]",
		"instance: {metadata: {items: [{kee: a}]}}"} {
		if _, findings := plan.Parse([]byte(text)); validate(text) == nil || !findings.HasErrors() {
			t.Errorf("%s passes the schema or the reader", text)
		}
	}
}

// googlesForm returns a definition less its other spellings.
func googlesForm(definition *jsonschema.Schema) *jsonschema.Schema {
	if len(definition.AnyOf) > 0 {
		return definition.AnyOf[0]
	}
	return definition
}

func TestGoogleDescriptions(t *testing.T) {
	schema := plan.Schema()
	if *update {
		writeDescriptions(t, schema)
		return
	}
	var fields, described int
	for _, definition := range schema.Definitions {
		for _, property := range googlesForm(definition).Properties {
			fields++
			if property.Description != "" {
				described++
			}
		}
	}
	if described < fields*9/10 || !strings.Contains(schema.Definitions["compute.AttachedDisk"].Properties["boot"].Description, "boot disk") {
		t.Errorf("%d of Google's %d fields are described: run go test ./internal/plan -run TestGoogleDescriptions -update", described, fields)
	}
}

func writeDescriptions(t *testing.T, schema *jsonschema.Schema) {
	comments := map[string]map[string]string{
		"compute":   fieldComments(t, "cloud.google.com/go/compute/apiv1/computepb"),
		"container": fieldComments(t, "cloud.google.com/go/container/apiv1/containerpb"),
	}
	descriptions := map[string]map[string]string{}
	for name, definition := range schema.Definitions {
		service, message, _ := strings.Cut(name, ".")
		goType := strings.ReplaceAll(message, ".", "_")
		descriptions[name] = map[string]string{}
		for field := range googlesForm(definition).Properties {
			// A field of a oneof has a type to itself.
			for _, holder := range []string{goType, goType + "_" + plan.Capitalize(field), goType + "_" + plan.Capitalize(field) + "_"} {
				if comment := comments[service][holder+"."+field]; comment != "" {
					descriptions[name][field] = comment
				}
			}
		}
	}
	text, err := json.MarshalIndent(descriptions, "", " ")
	must(t, err)
	must(t, os.WriteFile("descriptions.json", append(text, '\n'), 0o644))
}

var (
	jsonName    = regexp.MustCompile(`name=(\w+)(?:,json=(\w+))?`)
	onlyAboutGo = regexp.MustCompile(`Check the \w+ enum for the list of possible values\.|Deprecated: Marked as deprecated in \S+`)
)

// fieldComments returns the comment on each field of a generated package, as TYPE.jsonName.
func fieldComments(t *testing.T, pkg string) map[string]string {
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", pkg).Output()
	must(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(folder)), "*.pb.go"))
	must(t, err)
	comments := map[string]string{}
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ParseComments|parser.SkipObjectResolution)
		must(t, err)
		var goType string
		for node := range ast.Preorder(parsed) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				goType = spec.Name.Name
			}
			field, ok := node.(*ast.Field)
			if !ok || field.Tag == nil {
				continue
			}
			if names := jsonName.FindStringSubmatch(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("protobuf")); names != nil {
				text := onlyAboutGo.ReplaceAllString(strings.Join(strings.Fields(field.Doc.Text()), " "), "")
				comments[goType+"."+cmp.Or(names[2], names[1])] = strings.TrimSpace(text)
			}
		}
	}
	return comments
}
