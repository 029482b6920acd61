package api

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"drover/internal/plan"
)

// These structs are as much of OpenAPI 3.1 as the document uses.

type openAPI struct {
	OpenAPI  string                `json:"openapi"`
	Info     info                  `json:"info"`
	Servers  []serverURL           `json:"servers"`
	Security []map[string][]string `json:"security"`
	// Paths go by the path and then by the method.
	Paths      map[string]map[string]operation `json:"paths"`
	Components components                      `json:"components"`
}

type info struct {
	Title   string `json:"title"`
	Version string `json:"version"`
}

type serverURL struct {
	URL string `json:"url"`
}

type components struct {
	Schemas         map[string]*jsonschema.Schema `json:"schemas"`
	SecuritySchemes map[string]securityScheme     `json:"securitySchemes"`
}

type securityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme"`
}

type operation struct {
	ID          string             `json:"operationId"`
	Summary     string             `json:"summary"`
	Tags        []string           `json:"tags"`
	Parameters  []parameter        `json:"parameters,omitempty"`
	RequestBody *payload           `json:"requestBody,omitempty"`
	Responses   map[string]payload `json:"responses"`
}

type parameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Description string             `json:"description,omitempty"`
	Required    bool               `json:"required,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

// payload is a request's body or an answer. Its content goes by the media type.
type payload struct {
	Description string           `json:"description,omitempty"`
	Required    bool             `json:"required,omitempty"`
	Content     map[string]media `json:"content"`
}

type media struct {
	Schema *jsonschema.Schema `json:"schema,omitempty"`
}

func newParameter(name, in, kind, description string) parameter {
	return parameter{Name: name, In: in, Description: description, Required: in == "path", Schema: &jsonschema.Schema{Type: kind}}
}

func describeAPI(routes []route, version string) (*openAPI, error) {
	schemas := newSchemas()
	document := &openAPI{
		OpenAPI: "3.1.0", Info: info{"Drover", version}, Servers: []serverURL{{Prefix}},
		Security: []map[string][]string{{"token": {}}}, Paths: map[string]map[string]operation{},
		Components: components{schemas.named, map[string]securityScheme{"token": {"http", "bearer"}}},
	}
	for _, r := range routes {
		if document.Paths[r.path] == nil {
			document.Paths[r.path] = map[string]operation{}
		}
		document.Paths[r.path][strings.ToLower(r.method)] = r.operation(schemas)
	}
	return document, schemas.err
}

var pathValue = regexp.MustCompile(`\{(\w+)\}`)

func (r route) operation(schemas *schemas) operation {
	success := payload{Description: "Success.", Content: map[string]media{}}
	for _, form := range r.answers {
		success.Content[form.mediaType] = media{schemas.ofAnswer(form.of)}
	}
	failure := payload{Description: "A failure.", Content: map[string]media{jsonType: {schemas.ofAnswer(reflect.TypeFor[Failure]())}}}
	words := wordsOf(r.path)
	o := operation{ID: r.id(), Summary: r.summary, Tags: words[:1], Responses: map[string]payload{"200": success, "default": failure}}
	for _, match := range pathValue.FindAllStringSubmatch(r.path, -1) {
		o.Parameters = append(o.Parameters, newParameter(match[1], "path", "string", ""))
	}
	o.Parameters = append(o.Parameters, r.parameters...)
	switch {
	case r.body != nil:
		o.RequestBody = &payload{Required: true, Content: map[string]media{jsonType: {schemas.ofRequest(r.body)}}}
	case r.file != "":
		o.RequestBody = &payload{Description: r.file, Required: true, Content: map[string]media{
			jsonType: {&jsonschema.Schema{}}, "application/yaml": {&jsonschema.Schema{}},
		}}
	}
	return o
}

// wordsOf returns the words of a path, less its values.
func wordsOf(path string) []string {
	return strings.FieldsFunc(pathValue.ReplaceAllString(path, ""), func(c rune) bool { return strings.ContainsRune("/-.", c) })
}

// id names the operation for generators of clients, such as getPlansById or postPlansDestroy. Since it follows from the
// path, it never changes.
func (r route) id() string {
	words := wordsOf(r.path)
	if last := pathValue.FindStringSubmatch(plan.ShortName(r.path)); last != nil {
		words = append(words, "by", last[1])
	}
	return strings.ToLower(r.method) + strings.Join(each(words, plan.Capitalize), "")
}
