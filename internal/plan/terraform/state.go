package terraform

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"drover/internal/plan"
)

// stateFile is terraform.tfstate in version 4, which Terraform has written since 0.12. Its outputs are never read.
type stateFile struct {
	Version   int
	Encrypted string `json:"encrypted_data"`
	Resources []struct {
		Module, Type, Name string
		Mode               tfjson.ResourceMode
		Instances          []stateInstance
	}
}

type stateInstance struct {
	Key        any `json:"index_key"`
	Deposed    string
	Attributes object
	Sensitive  [][]pathStep `json:"sensitive_attributes"`
}

// pathStep is an attribute's name, or an object whose member "value" is an index or a key.
type pathStep struct{ Value any }

func (p pathStep) key() string {
	if index := objectOf(p.Value); index != nil {
		return textOf(index["value"])
	}
	return textOf(p.Value)
}

// longestAddress bounds what each instance of a block repeats.
const longestAddress = 2000

func importState(text []byte) (*Result, error) {
	var file stateFile
	err := decode(text, &file)
	again := func(why string) error {
		return &Refusal{why + " Run this in its folder, and import state.json.", []string{showState}}
	}
	switch {
	case file.Encrypted != "":
		return nil, again("This state is encrypted.")
	case file.Version != 4:
		return nil, again("This state is in version " + strconv.Itoa(file.Version) + " of Terraform's format, and Drover reads version 4.")
	case err != nil:
		return nil, again("This state is not laid out as Terraform writes it.")
	}
	root, count := &tfjson.StateModule{}, 0
	for _, block := range file.Resources {
		address := block.Type + "." + block.Name
		if block.Module != "" {
			address = block.Module + "." + address
		}
		if block.Mode == tfjson.DataResourceMode {
			block.Instances = nil
		}
		count += len(block.Instances)
		switch {
		case count > MaxResources:
			return nil, errTooMany
		case len(address) > longestAddress:
			return nil, again("This state is not laid out as Terraform writes it.")
		}
		module := &tfjson.StateModule{Address: block.Module}
		for _, instance := range block.Instances {
			if instance.Attributes == nil {
				return nil, again("This state holds " + plan.Quote(address) + " in the form of a Terraform before 0.12.")
			}
			module.Resources = append(module.Resources, &tfjson.StateResource{Address: address + keyOf(instance.Key), Mode: block.Mode, Type: block.Type,
				Name: block.Name, Index: instance.Key, DeposedKey: instance.Deposed, AttributeValues: instance.Attributes, SensitiveValues: instance.marks()})
		}
		root.ChildModules = append(root.ChildModules, module)
	}
	if len(root.ChildModules) == 0 {
		return nil, errEmptyState
	}
	return newShown(text).convertAll(root, nil)
}

func keyOf(key any) string {
	switch key := key.(type) {
	case nil:
		return ""
	case string:
		return "[" + strconv.Quote(key) + "]"
	default:
		return "[" + textOf(key) + "]"
	}
}

// marks spells the sensitive paths as terraform show -json does, but with a list's items under their numbers.
func (i stateInstance) marks() json.RawMessage {
	marks := object{}
	for _, path := range i.Sensitive {
		at, held := marks, any(i.Attributes)
		for n, step := range path {
			key := step.key()
			held = under(held, key)
			if n == len(path)-1 || at[key] == true || held == nil {
				at[key] = true
				break
			}
			if at[key] == nil {
				at[key] = object{}
			}
			at = objectOf(at[key])
		}
	}
	text, _ := json.Marshal(marks) // objects and booleans
	return text
}

// under returns an object's member, or a list's item by its number, or nil.
func under(v any, key string) any {
	if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(listOf(v)) {
		return listOf(v)[i]
	}
	return objectOf(v)[key]
}

// identifying are the arguments that say which resource this is. They stay, whatever variable they came from.
var identifying = strings.Fields("name project zone region location cluster account_id")

// dropSecrets leaves out the values that Terraform marks as sensitive.
func (r *resource) dropSecrets() {
	var marks object
	_ = json.Unmarshal(r.SensitiveValues, &marks) // a file without them has none
	for _, name := range identifying {
		delete(marks, name)
	}
	// The provider repeats the labels, and Terraform's marks do not follow them.
	if labels := marks["labels"]; labels != nil {
		marks["effective_labels"], marks["terraform_labels"] = labels, labels
	}
	r.dropMarked("", r.values, marks)
}

func (r *resource) dropMarked(path string, values, marks object) {
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		at, mark, value := plan.Member(path, name), marks[name], values[name]
		switch {
		case blank(value) || isRawKey(name) && strings.Contains(at, "encryption_key"): // which has a note of its own
		case mark == true || leaf(value) && anyTrue(mark):
			delete(values, name)
			if top, _, _ := strings.Cut(at, "."); !readOnly(top) {
				r.note(at, "Left out: Terraform marks this as sensitive, and a plan is no place for a secret. State it if it is none.")
			}
		case objectOf(value) != nil:
			r.dropMarked(at, objectOf(value), objectOf(mark))
		default:
			for i, block := range objectsOf(value) {
				r.dropMarked(plan.Item(at, i), block, marksOfItem(mark, i, block))
			}
		}
	}
}

// marksOfItem returns the marks of one block in a list. A block that is sensitive as a whole has all its arguments marked.
func marksOfItem(marks any, i int, block object) object {
	mark := under(marks, strconv.Itoa(i))
	if mark != true {
		return objectOf(mark)
	}
	all := object{}
	for name := range block {
		all[name] = true
	}
	return all
}
