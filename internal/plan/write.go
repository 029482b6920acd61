package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"drover/internal/collect"
)

// JSON returns the plan in its stored format. Equal plans give equal bytes, in every release.
func (p *Plan) JSON() []byte { return p.tree().json() }

// MarshalJSON implements json.Marshaler.
func (p *Plan) MarshalJSON() ([]byte, error) { return p.JSON(), nil }

// UnmarshalJSON reads back what JSON wrote, at any size. It fails rather than lose a field.
func (p *Plan) UnmarshalJSON(data []byte) error {
	read, findings := parse(data, reader{stored: true})
	for _, finding := range findings {
		if read == nil || finding.Rule != RuleUnknownValue || !read.Has(finding.Field) {
			return fmt.Errorf("read a stored plan: %s", finding)
		}
	}
	read.ForgetFile()
	*p = *read
	return nil
}

// Clone returns a copy that shares nothing that can change.
func (p *Plan) Clone() *Plan {
	clone := &Plan{source: p.source}
	bindObject("", clone.sections()...).set(p.tree())
	return clone
}

// YAML returns the plan as a file for people.
func (p *Plan) YAML() []byte { return p.tree().file() }

func (v *value) file() []byte {
	text, err := yaml.Dump(v.yaml(), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false),
		yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteDouble))
	if err != nil {
		return v.json() // which is a plan's file too, and cannot fail
	}
	return EscapeControls(text)
}

// leadingKeys say what a message is about, so they are written before the rest.
var leadingKeys = []string{"name", "key", "machineType", "boot", "deviceName", "network", "subnetwork", "type", "targetSize", "minNumReplicas"}

func (v *value) yaml() *yaml.Node {
	if v.env != "" {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: EnvTag, Style: yaml.TaggedStyle, Value: v.env}
	}
	switch v.shape.form {
	case quoted:
		return yamlText(v.text)
	case bare, numeral:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
	case list:
		node := &yaml.Node{Kind: yaml.SequenceNode, Content: collect.Map(v.items, (*value).yaml)}
		if v.shape.elem.scalar() && len(v.String()) < 60 {
			node.Style = yaml.FlowStyle
		}
		return node
	default:
	}
	keys := v.keys()
	if v.shape.form == object && v.shape.member("project") == nil && v.shape.member("stages") == nil {
		rank := func(key string) uint { return uint(slices.Index(leadingKeys, key)) } // absent ranks last
		slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range keys {
		node.Content = append(node.Content, yamlText(key), v.members[key].yaml())
	}
	return node
}

func yamlText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	// Other tools read yes and off as booleans, and a block cannot hold every kind of space.
	if _, boolean := tidyBool(text); boolean || text == "<<" || text != strings.TrimLeft(text, " \t\n") ||
		strings.ContainsFunc(text, IsControl) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
