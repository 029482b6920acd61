package api_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"drover/handlers/api"
	"drover/web/webtest"
)

type payload struct {
	Description string
	Content     map[string]struct{ Schema *jsonschema.Schema }
}

type operation struct {
	OperationID, Summary string
	RequestBody          *payload
	Responses            map[string]payload
}

type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

// readDocument moves the components to where a validator of plain JSON Schema looks for them.
func readDocument(t *testing.T, s *webtest.Server) (d document) {
	t.Helper()
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(s.Get(api.Prefix+"/openapi.json").Body, "#/components/schemas/", "#/$defs/")), &d))
	for _, schema := range d.Components.Schemas {
		schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}} // so that an undescribed field fails
	}
	return d
}

func (d document) validate(t *testing.T, o operation, response webtest.Response) {
	t.Helper()
	status := "200"
	if response.Status != http.StatusOK {
		status = "default"
	}
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	content, described := o.Responses[status].Content[mediaType]
	if !described {
		t.Errorf("%s answers with %s", o.OperationID, mediaType)
	}
	if content.Schema == nil || mediaType != "application/json" {
		return
	}
	resolved, err := (&jsonschema.Schema{AllOf: []*jsonschema.Schema{content.Schema}, Defs: d.Components.Schemas}).Resolve(nil)
	must(t, err)
	var body any
	must(t, json.Unmarshal([]byte(response.Body), &body))
	if err := resolved.Validate(body); err != nil {
		t.Errorf("%s: %v", o.OperationID, err)
	}
}

// places starts a server with one of each kind, and returns what fills in a path's values with them.
func places(t *testing.T) (*webtest.Server, func(string) string) {
	s := webtest.Start(t, webtest.Options{})
	s.Apply(webtest.Plan("app", "app-v1"))
	s.Apply(webtest.VM("app", "app-v1"))
	s.Apply(webtest.Pool("app"))
	rolled := s.Apply(webtest.Plan("app", "app-v2"))
	return s, strings.NewReplacer("/plans/{id}", "/plans/"+rolled.PlanID, "/jobs/{id}", "/jobs/"+rolled.ID, "{id}", "none", "{revision}", "1",
		"{project}", "demo-project", "{location}", "us-central1-a", "{cluster}", "demo", "{name}", "app", "{command}", "pause").Replace
}

func TestAnswersAreAsTheDocumentSays(t *testing.T) {
	s, fill := places(t)
	d, succeeded := readDocument(t, s), 0
	for path, methods := range d.Paths {
		if o, ok := methods["get"]; ok {
			response := s.Get(api.Prefix + fill(path))
			d.validate(t, o, response)
			if response.Status == http.StatusOK {
				succeeded++
			}
		}
	}
	if succeeded < 25 {
		t.Errorf("only %d routes had something to show", succeeded)
	}
	for _, path := range []string{"/check", "/preview", "/export", "/plans", "/apply"} {
		d.validate(t, d.Paths[path]["post"], s.Do(s.Request(http.MethodPost, api.Prefix+path, webtest.Plan("app", "talos"))))
	}
	if d.Components.Schemas["Impact"].Properties["fewestServing"].Description == "" {
		t.Error("a field has lost its comment")
	}
}

var unknownField = regexp.MustCompile(`unknown field \\"(\w+)\\"`)

// A handler names the first field that it does not know. So one request shows that it takes JSON, and every field listed.
func TestBodiesAreAsTheDocumentSays(t *testing.T) {
	s, fill := places(t)
	d := readDocument(t, s)
	for _, path := range slices.Sorted(maps.Keys(d.Paths)) {
		o, ok := d.Paths[path]["post"]
		if !ok || o.RequestBody != nil && o.RequestBody.Description != "" {
			continue
		}
		body, want := `{"novelty": null}`, ""
		if o.RequestBody != nil {
			body, want = everyField(o.RequestBody.Content["application/json"].Schema), "novelty"
		} else if strings.HasPrefix(path, "/plans/") {
			path = strings.Replace(path, "{id}", "none", 1) // or it would be destroyed
		}
		answer, got := s.Do(s.Request(http.MethodPost, api.Prefix+fill(path), body)).Body, ""
		if match := unknownField.FindStringSubmatch(answer); match != nil {
			got = match[1]
		}
		if got != want {
			t.Errorf("POST %s does not take the body that its route says: %s gets %s", path, body, answer)
		}
	}
}

func everyField(schema *jsonschema.Schema) string {
	if schema.Items != nil {
		return "[" + everyField(schema.Items) + "]"
	}
	return `{"` + strings.Join(append(slices.Collect(maps.Keys(schema.Properties)), "novelty"), `": null, "`) + `": null}`
}

func TestEveryOperationHasASummaryAndAnIDOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for path, methods := range readDocument(t, webtest.Start(t, webtest.Options{})).Paths {
		for method, o := range methods {
			if seen[o.OperationID] || o.Summary == "" {
				t.Errorf("%s %s is %s, %q", method, path, o.OperationID, o.Summary)
			}
			seen[o.OperationID] = true
		}
	}
}
