package terraform

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// module is a module of a plan's configuration. It is nil where there is none, as in a state.
type module struct {
	parent *module
	// call is the block of the parent that calls it.
	call     *tfjson.ModuleCall
	outputs  map[string]*tfjson.ConfigOutput
	children map[string]*module
	declared map[string]*declaration
}

// declaration is a resource block, with the instances that the plan has of it.
type declaration struct {
	*tfjson.ConfigResource
	in        *module
	instances []*resource
}

func newModule(config *tfjson.ConfigModule, parent *module, call *tfjson.ModuleCall) *module {
	if config == nil {
		return nil
	}
	m := &module{parent: parent, call: call, outputs: config.Outputs, children: map[string]*module{}, declared: map[string]*declaration{}}
	for _, block := range config.Resources {
		if block != nil {
			m.declared[block.Address] = &declaration{ConfigResource: block, in: m}
		}
	}
	for name, call := range config.ModuleCalls {
		if call != nil {
			m.children[name] = newModule(call.Module, m, call)
		}
	}
	return m
}

func (m *module) child(name string) *module {
	if m == nil {
		return nil
	}
	return m.children[name]
}

// add files a resource under its block, and returns that.
func (m *module) add(r *resource) *declaration {
	address := r.Type + "." + r.Name
	if r.Mode == tfjson.DataResourceMode {
		address = "data." + address
	}
	if m == nil || m.declared[address] == nil {
		return nil
	}
	d := m.declared[address]
	d.instances = append(d.instances, r)
	return d
}

// trace is where an expression's value comes from, through variables and outputs.
type trace struct {
	resources []*resource
	// lost is set if it also comes from a local value, whose expression a plan does not hold.
	lost bool
	seen map[visit]bool
}

// visit is an expression in the instances of its module whose addresses hold a part, such as module.tier["front"].
type visit struct {
	expression *tfjson.Expression
	within     string
}

func (s *shown) trace(d *declaration, expression *tfjson.Expression) *trace {
	if s.traces[expression] == nil {
		t := &trace{seen: map[visit]bool{}}
		t.follow(d.in, visit{expression, ""}, d.ForEachExpression)
		t.seen, s.traces[expression] = nil, t
	}
	return s.traces[expression]
}

// referencePattern splits a reference into what it names, its key, and its attribute or output.
var referencePattern = regexp.MustCompile(`^((?:data\.)?[\w-]+\.[\w-]+)(\[(?:"(?:\\.|[^"\\])*"|\d+)\])?(?:\.([\w-]+))?`)

// follow traces an expression in a module. forEach is what each.value stands for there.
func (t *trace) follow(m *module, at visit, forEach *tfjson.Expression) {
	if m == nil || at.expression == nil || t.seen[at] {
		return
	}
	t.seen[at] = true
	// Terraform lists a reference and then each shorter form of it, which says no more.
	longer := ""
	for _, text := range at.expression.References {
		repeats := strings.HasPrefix(longer, text+".") || strings.HasPrefix(longer, text+"[")
		parts := referencePattern.FindStringSubmatch(text)
		longer = text
		if repeats || parts == nil {
			continue
		}
		scope, name, _ := strings.Cut(parts[1], ".")
		switch {
		case scope == "local":
			t.lost = true
		case scope == "each" && name == "value":
			t.follow(m, visit{forEach, at.within}, nil)
		case scope == "var" && m.call != nil:
			t.follow(m.parent, visit{m.call.Expressions[name], ""}, m.call.ForEachExpression)
		case scope == "module" && parts[2] != "":
			t.followOutput(m.children[name], parts[3], parts[1]+parts[2])
		case scope == "module":
			t.followOutput(m.children[name], parts[3], at.within)
		case m.declared[parts[1]] != nil:
			t.take(m.declared[parts[1]], parts[2], at.within)
		}
	}
}

// followOutput traces one output of a module, or all of them if it is not named.
func (t *trace) followOutput(m *module, name, within string) {
	if m == nil {
		return
	}
	names := []string{name}
	if name == "" {
		names = slices.Sorted(maps.Keys(m.outputs))
	}
	for _, name := range names {
		if output := m.outputs[name]; output != nil {
			t.follow(m, visit{output.Expression, within}, nil)
		}
	}
}

func (t *trace) take(d *declaration, key, within string) {
	for _, r := range d.instances {
		if strings.HasSuffix(r.Address, key) && strings.Contains(r.module, within) && !slices.Contains(t.resources, r) {
			t.resources = append(t.resources, r)
		}
	}
}
