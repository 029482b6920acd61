package terraform

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"drover/internal/plan"
)

const templateKind = "compute#instanceTemplate"

func importYAML(text []byte) (*Result, error) {
	if !bytes.Contains(text, []byte("compute#")) && !bytes.Contains(text, []byte("properties")) {
		return nil, ErrForeign
	}
	if err := measureYAML(text); err != nil {
		return nil, err
	}
	documents, err := loadYAML(text)
	if err == nil {
		return importTemplates(documents, allowanceFor(text))
	}
	if !bytes.Contains(text, []byte(templateKind)) {
		return nil, ErrForeign
	}
	if fault, ok := errors.AsType[*yaml.LoadError](err); ok {
		line, cause := plan.ExplainSyntax(text, fault)
		return nil, refuse("The file is neither YAML nor JSON (line %d: %s). It must hold all that gcloud printed, and nothing else.", line, cause)
	}
	return nil, refuse("%v", err)
}

func loadYAML(text []byte) (documents []object, _ error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err == nil && len(document.Content) > 0 {
			var v any
			v, err = valueOf(document.Content[0], 0)
			documents = append(documents, objectsOf(v)...)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return documents, err
}

// valueOf keeps every scalar as the text that it was, for the plan's reader to make sense of.
func valueOf(node *yaml.Node, depth int) (any, error) {
	switch {
	case depth > MaxDepth:
		return nil, errTooDeep
	case plan.HasForeignTag(node):
		return nil, refuse("Line %d has the tag %s, which gcloud never prints. Write its value out.", node.Line, plan.Quote(node.Tag))
	case node.Kind == yaml.AliasNode:
		return nil, refuse("Line %d has an alias, which gcloud never prints. Write its value out.", node.Line)
	case node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null":
		return nil, nil
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	}
	items := make([]any, len(node.Content))
	for i, inner := range node.Content {
		var err error
		if items[i], err = valueOf(inner, depth+1); err != nil {
			return nil, err
		}
	}
	if node.Kind == yaml.SequenceNode {
		return items, nil
	}
	members := object{}
	for i := 0; i < len(items); i += 2 {
		key := node.Content[i]
		if _, twice := members[key.Value]; twice {
			return nil, refuse("Line %d sets %s a second time. Keep one of the two.", key.Line, plan.Quote(key.Value))
		}
		members[key.Value] = items[i+1]
	}
	return members, nil
}

// unlist puts the templates of the REST API's lists in the place of those lists.
func unlist(documents []object) (templates []object, notes []Note) {
	for _, document := range documents {
		kind := textOf(document["kind"])
		switch kind {
		case templateKind + "List":
			templates = append(templates, objectsOf(document["items"])...)
		case templateKind + "AggregatedList":
			scopes := objectOf(document["items"])
			for _, scope := range slices.Sorted(maps.Keys(scopes)) {
				templates = append(templates, objectsOf(objectOf(scopes[scope])["instanceTemplates"])...)
			}
		default:
			templates = append(templates, document)
		}
		if !blank(document["nextPageToken"]) {
			notes = []Note{{"nextPageToken", "The list has further pages, which are not in the file."}}
		}
	}
	return templates, notes
}

func importTemplates(listed []object, left allowance) (*Result, error) {
	documents, notes := unlist(listed)
	if len(documents) == 0 && len(listed) > 0 {
		return nil, refuse("The list has no templates.")
	}
	if len(documents) > MaxResources {
		return nil, errTooMany
	}
	result := &Result{Notes: notes}
	for _, document := range documents {
		if kind := textOf(document["kind"]); kind != templateKind && strings.HasPrefix(kind, "compute#") {
			return nil, refuse("This describes a %s, and of gcloud's output Drover imports only instance templates. "+
				"To make a plan of something that is running, adopt it.", plan.Quote(kind))
		}
		if objectOf(document["properties"]) == nil {
			return nil, ErrForeign
		}
		imported, err := importTemplate(document)
		if err != nil {
			return nil, err
		}
		if err := left.spend(nil, imported.Notes); err != nil { // the fields are the file's own, and no copy
			return nil, err
		}
		result.Plans = append(result.Plans, imported)
	}
	if len(result.Plans) == 0 {
		return nil, ErrForeign
	}
	return result, nil
}

func importTemplate(template object) (Imported, error) {
	if err := checkWeight(textOf(template["name"]), template); err != nil {
		return Imported{}, err
	}
	link, name := plan.LinkOf(textOf(take(template, "selfLink"))), textOf(take(template, "name"))
	imported := Imported{From: []string{"template " + name}, Link: link}
	fields := object{"kind": plan.KindTemplate, "name": name, "project": link.Project, "instance": take(template, "properties")}
	put(fields, "description", take(template, "description"))
	unfill(objectOf(fields["instance"]), "")
	imported.place(fields, link.Location)
	if link.Regional() {
		fields["templateScope"] = plan.ScopeRegional
	}
	if link.IsZero() {
		imported.Notes = append(imported.Notes, Note{"project", "The template has no selfLink to say which project it is in. State one."})
	}
	for key := range strings.FieldsSeq("kind id creationTimestamp region") {
		delete(template, key)
	}
	remains("", "", template, func(path, _ string, _ any) bool {
		if path != "" {
			imported.Notes = append(imported.Notes, Note{path, noField})
		}
		return path == ""
	})
	err := imported.read(fields)
	return imported, err
}

// filled lists what Google adds to a template's properties, by the key of the object that it is added to.
var filled = map[string][]string{
	"disks":             {"kind", "index", "licenses", "architecture", "savedState", "shieldedInstanceInitialState"},
	"networkInterfaces": {"kind", "name", "fingerprint", "ipv6AccessType"},
	"accessConfigs":     {"kind"},
	"ipv6AccessConfigs": {"kind"},
	"metadata":          {"kind", "fingerprint"},
	"tags":              {"fingerprint"},
	"diskEncryptionKey": {"sha256"},
}

// unfill takes out of a template's properties what only Google writes, and shortens their links.
func unfill(o object, under string) {
	for key, v := range o {
		switch {
		case slices.Contains(filled[under], key):
			delete(o, key)
		case key == "items" || key == "description": // the user's own words
		case leaf(v):
			o[key] = eachOf(partial)(v)
		default:
			for _, inner := range objectsOf(v) {
				unfill(inner, key)
			}
			if blank(v) {
				delete(o, key)
			}
		}
	}
}
