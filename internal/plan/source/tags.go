package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"drover/internal/plan"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// resolveTags puts text in the place of each !file and !env. It runs on the finished document, so that what a base
// names need not exist where it has been overridden.
func (b *builder) resolveTags(node *yaml.Node, field string) {
	switch {
	case b.budget < 0:
	case node.Tag == plan.FileTag || node.Tag == plan.EnvTag:
		b.resolveTag(node, field)
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			b.resolveTags(pair[1], plan.Member(field, pair[0].Value))
			b.doc.places[pair[0].Line-1].Secret = b.doc.place(pair[1].Line).Secret // a field goes by its key's place
		}
	default:
		for i, item := range node.Content {
			b.resolveTags(item, plan.Item(field, i))
		}
	}
}

func (b *builder) resolveTag(node *yaml.Node, field string) {
	if node.Kind != yaml.ScalarNode || node.Value == "" {
		b.refuse(node, plan.RuleSyntax, field, "%s must be followed by one name.", node.Tag)
		return
	}
	read := b.fileText
	if node.Tag == plan.EnvTag {
		read = b.variableText
	}
	text, err := read(node)
	if err != nil {
		b.refuse(node, plan.RuleUnreadable, field, "%s.", plan.Capitalize(err.Error()))
		return
	}
	b.budget -= len(text)
	node.Tag, node.Style, node.Value = "!!str", 0, text
}

// fileText turns Windows line ends into plain ones, so that a checkout on Windows gives the same plan.
func (b *builder) fileText(node *yaml.Node) (string, error) {
	path := beside(b.doc.place(node.Line).File, node.Value)
	data, err := b.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("the file cannot be read: %w", err)
	}
	if len(data) > plan.MaxSize {
		return "", fmt.Errorf("the file %s is larger than 2 MiB, the limit for a plan", path)
	}
	text, ok := plan.DecodeText(data)
	if !ok {
		return "", fmt.Errorf("the file %s is not UTF-8 text. Save it as UTF-8", path)
	}
	if len(text) == 0 { // as a step that failed to write it leaves it
		return "", fmt.Errorf(`the file %s is empty. If that is meant, write ""`, path)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// variableText takes an empty variable for a missing one, since that is what a pipeline makes of a secret that it lacks.
func (b *builder) variableText(node *yaml.Node) (string, error) {
	name := node.Value
	if !variableName.MatchString(name) {
		return "", fmt.Errorf("write a variable's bare name, such as !env API_TOKEN, and not %s", plan.Quote(name))
	}
	value := b.Getenv(name)
	if value == "" {
		return "", fmt.Errorf("the variable %s is not set, or is empty", name)
	}
	if _, ok := plan.DecodeText([]byte(value)); !ok {
		return "", fmt.Errorf("the variable %s is not UTF-8 text", name)
	}
	b.Secrets.Add(value)
	b.fromEnv[node] = name
	b.doc.places[node.Line-1].Secret = true
	return value, nil
}
