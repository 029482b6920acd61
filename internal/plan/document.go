package plan

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"
)

// What a file may hold that only the command line resolves.
const (
	ExtendsKey = "extends"
	FileTag    = "!file"
	EnvTag     = "!env"
)

const fromEnvKey = "fromEnv"

// Document is what a file states, whatever its kind, on its way to a server.
type Document struct {
	tree *value
}

// ReadDocument reads a flat file, in which fromEnv names the variable behind each node that came from one. A
// document that comes with errors must not be sent. It is nil if nothing could be read.
func ReadDocument(root *yaml.Node, fromEnv map[*yaml.Node]string) (*Document, Findings) {
	r := reader{fromEnv: fromEnv}
	s := planShape()
	if isCampaign(root) {
		s = campaignShape()
	}
	tree, findings := r.root(root, s)
	if tree == nil {
		return nil, append(findings, r.findings...)
	}
	return &Document{tree}, r.findings
}

// Document returns the plan as its author's files put it, with variables in the place of their values.
func (p *Plan) Document() *Document {
	tree := p.tree()
	tree.put(fromEnvKey, nil)
	tree.walk("", func(field string, leaf *value) { leaf.env = p.FromEnv[field] })
	return &Document{tree}
}

// Key returns what identifies the document's plan.
func (d *Document) Key() Key {
	text := func(key string) string { return d.tree.member(key).String() }
	key := Key{Project: text("project"), Location: text("location"), Kind: Kind(text("kind")), Cluster: text("cluster"), Name: text("name")}
	if d.tree.shape == campaignShape() {
		key.Kind = CampaignKind // which its file need not state
	}
	return key
}

// Line returns the line of a field, or else of its nearest parent that the document has, or else 0.
func (d *Document) Line(field string) int { return d.tree.lineOf(field) }

// Variables returns the variable that each value came from, by its field as a diff names it.
func (d *Document) Variables() map[string]string {
	variables := map[string]string{}
	d.tree.walk("", func(field string, leaf *value) {
		if leaf.env != "" {
			variables[field] = leaf.env
		}
	})
	return variables
}

// YAML returns the document for people. A value that came from a variable is written as that variable.
func (d *Document) YAML() []byte { return d.tree.file() }

// JSON returns the document for a server. It has every value, and says which came from variables.
func (d *Document) JSON() []byte {
	variables, stated := d.Variables(), d.tree.member(fromEnvKey)
	if len(variables) == 0 || d.tree.shape.member(fromEnvKey) == nil {
		return d.tree.json()
	}
	for _, field := range stated.keys() {
		if variables[field] == "" {
			variables[field] = stated.member(field).String()
		}
	}
	sent := &value{shape: d.tree.shape, members: maps.Clone(d.tree.members)}
	sent.put(fromEnvKey, bindTextMap(fromEnvKey, &variables).get())
	return sent.json()
}

// Set is Plan.Set, and gives the new value a line. It also takes a metadata item by its key, as a diff names it.
func (d *Document) Set(path, text string, line int) error {
	if items, key, ok := d.metadataKey(path); ok {
		return d.setMetadata(items, key, text, line)
	}
	steps, s, err := d.tree.shape.at(path)
	if err != nil {
		return err
	}
	leaf, err := readField(s, text)
	if err != nil {
		return err
	}
	leaf.placeAt(line)
	_, err = edit(d.tree, d.tree.shape, steps, leaf)
	return err
}

// metadataKey reads PARENT.metadata.KEY and PARENT.metadata.items.KEY, and returns the path of the items.
func (d *Document) metadataKey(path string) (items, key string, ok bool) {
	steps, err := splitPath(path)
	if err != nil {
		return "", "", false
	}
	parents, last := steps[:len(steps)-1], steps[len(steps)-1]
	if last.item || last.key == "items" || len(parents) == 0 {
		return "", "", false
	}
	if parents[len(parents)-1].key == "items" {
		parents = parents[:len(parents)-1]
	}
	_, s, err := d.tree.shape.at(joinPath(parents))
	return Member(joinPath(parents), "items"), last.key, err == nil && s.message == metadataMessage
}

func (d *Document) setMetadata(path, key, text string, line int) error {
	steps, s, err := d.tree.shape.at(path)
	if err != nil {
		return err
	}
	items := d.tree
	for _, next := range steps {
		items = items.child(next)
	}
	index := slices.IndexFunc(items.list(), func(item *value) bool { return item.member("key").String() == key })
	if index < 0 {
		index = len(items.list())
	}
	item, err := readField(textShape, text)
	if err != nil {
		return err
	}
	if item != nil {
		item = metadataItem(s.elem, key, item)
		item.placeAt(line)
	}
	_, err = edit(d.tree, d.tree.shape, append(steps, step{index: index, item: true}), item)
	return err
}

func (v *value) placeAt(line int) {
	if v == nil {
		return
	}
	v.line = line
	for _, item := range v.items {
		item.placeAt(line)
	}
	for _, member := range v.members {
		member.placeAt(line)
	}
}

// walk visits every scalar under v, by its field as a diff names it.
func (v *value) walk(path string, visit func(field string, leaf *value)) {
	if v == nil {
		return
	}
	if v.shape.scalar() {
		visit(path, v)
		return
	}
	for key, member := range v.members {
		member.walk(Member(path, key), visit)
	}
	identity, _ := orderOf(path)
	for i, item := range v.items {
		if identity == "" {
			item.walk(Item(path, i), visit)
			continue
		}
		item.member(identity).walk(Member(Item(path, i), identity), visit)
		item.member("value").walk(Member(path, item.member(identity).String()), visit)
	}
}
